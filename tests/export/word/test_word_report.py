"""The Word report as a document: its structure, its text, and its pages."""

import re
import subprocess
from xml.etree import ElementTree

import docx
import pandas as pd
import pytest
from docx.enum.text import WD_ALIGN_PARAGRAPH
from outside import missing, program

from dxecon import Model, evaluate, load_model, read_psa, write_report
from dxecon.export.word import outline, synthesis
from dxecon.export.word.draft import Draft
from dxecon.export.word.references import WORKS
from dxecon.export.word.tables import fitted
from dxecon.psa import PSA
from dxecon.report.parts import PSA_SECTIONS, RUN_SECTIONS
from dxecon.report.sections import evidence
from dxecon.report.sections.base_case import model
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore:With .* draws")

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
NAMES = ["=1+1", "<b>", 'a"b', "../x", "CA-125 ≥ 35", "$5 or $x^$", "{{ 1 }} & ]]>"]
# The sequences of ECMA-376's wml.xsd, cut to the elements that a report might use.
ORDER = {
    "pPr": "pStyle keepNext keepLines pageBreakBefore widowControl numPr pBdr shd tabs spacing ind "
    "jc outlineLvl rPr sectPr",
    "rPr": "rStyle rFonts b i color sz highlight u shd lang",
    "tblPr": "tblStyle tblW jc tblInd tblBorders shd tblLayout tblCellMar tblLook",
    "tcPr": "tcW gridSpan tcBorders shd vAlign",
    "sectPr": "headerReference footerReference type pgSz pgMar cols titlePg",
    "style": "name basedOn next link uiPriority qFormat pPr rPr tblPr tblStylePr",
    "tbl": "tblPr tblGrid tr",
    "lvl": "start numFmt pStyle lvlText lvlJc pPr rPr",
    "settings": "defaultTabStop updateFields compat",
}


def texts(file):
    document = docx.Document(file)
    cells = [cell.text for table in document.tables for row in table.rows for cell in row.cells]
    return [paragraph.text for paragraph in document.paragraphs] + cells


def headings(file, level=1):
    return [p.text for p in docx.Document(file).paragraphs if p.style.name == f"Heading {level}"]


def test_every_part_is_xml_with_its_properties_in_the_schemas_order(file, unzipped):
    parts = [part for name, part in unzipped(file).items() if not name.endswith(".png")]
    for element in (each for part in parts for each in ElementTree.fromstring(part).iter()):
        if order := ORDER.get(element.tag.removeprefix(W)):
            places = [order.split().index(child.tag.removeprefix(W)) for child in element]
            assert places == sorted(places), element.tag


def test_it_is_a4_in_the_order_of_an_assessment_with_its_contents_filled_in(file, unzipped):
    document = docx.Document(file)
    for section in document.sections:
        sides = sorted([section.page_width.mm, section.page_height.mm])
        assert sides == pytest.approx([210, 297], abs=0.1)
    chapters = headings(file)
    assert chapters[:2] == ["Summary", "Decision problem"]
    assert chapters.index("Economic methods") < chapters.index("Base-case results")
    entries = [p.text.split("\t") for p in document.paragraphs if p.style.name == "toc 1"]
    assert [entry[-2] for entry in entries] == chapters
    assert [int(entry[-1]) for entry in entries] == sorted(int(entry[-1]) for entry in entries)
    xml = unzipped(file)["word/document.xml"].decode()
    targets = set(re.findall(r"REF (_\w+)", xml))
    assert targets <= set(re.findall(r'w:name="(_\w+)"', xml))
    assert xml.count('"begin"') == xml.count('"end"')


def test_tables_and_figures_are_captioned_and_fit_their_page(file, unzipped):
    document, xml = docx.Document(file), unzipped(file)["word/document.xml"].decode()
    assert xml.count("SEQ Figure") == len(document.inline_shapes) > 5
    assert len(re.findall(r'<wp:docPr [^>]*descr="\w', xml)) == len(document.inline_shapes)
    assert xml.count("<w:tblHeader/>") == len(document.tables) >= xml.count("SEQ Table") > 10
    room = max(s.page_width - s.left_margin - s.right_margin for s in document.sections)
    assert all(sum(c.width for c in table.columns) <= room for table in document.tables)
    name, cost, *_ = (cell.paragraphs[0].alignment for cell in document.tables[0].rows[1].cells)
    assert (name, cost) == (None, WD_ALIGN_PARAGRAPH.RIGHT)


def test_a_wide_table_is_cut_into_parts_that_lose_no_column():
    columns = [("Strategy", False), *((f"Outcome {at}", True) for at in range(30))]
    grids, turned = fitted({"columns": columns, "rows": [["Scan", *["1,234 (1 to 2,000)"] * 30]]})
    assert not turned
    assert all(grid.columns[0] == columns[0] and sum(grid.widths) < 482 for grid in grids)
    assert [column for grid in grids for column in grid.columns[1:]] == columns[1:]


def test_the_methods_tell_what_was_run_and_the_references_are_those_cited(file):
    paragraphs = docx.Document(file).paragraphs
    prose = " ".join(p.text for p in paragraphs if p.style.name != "Bibliography")
    assert "for 3 years, in 3 cycles of a year" in prose
    assert "means over 50 draws" in prose
    listed = [p.text for p in paragraphs if p.style.name == "Bibliography"]
    assert listed == [work for key, work in WORKS.items() if key in prose]
    assert not any(word in " ".join(listed) for word in ("meta-analysis", "sample information"))


def test_cheers_has_every_item_filled_only_where_the_run_can(file):
    (table,) = (t for t in docx.Document(file).tables if t.cell(0, 1).text == "Topic")
    rows = {int(row.cells[0].text): [c.text for c in row.cells[2:]] for row in table.rows[1:]}
    assert list(rows) == list(range(1, 29))
    assert rows[5][0] == "Filled"
    assert rows[5][1].startswith("Adults")
    assert {rows[item][0] for item in (2, 3, 4, 6, 8, 18, 19, 21, 25, 26, 27, 28)} == {"Open"}
    contents = [p.text for p in docx.Document(file).paragraphs if p.style.name == "toc 2"]
    assert any(entry.startswith(f"{rows[22][2]}\tInputs") for entry in contents)


@pytest.mark.slow
def test_the_studies_are_tabulated_with_their_quality_ratings(case_studies, run_of, word):
    studies = pd.read_csv(case_studies / "starter" / "studies.csv").assign(rob_PS=2, ac_IT=1)
    review = make_evidence(studies=studies, method="ml")
    file = word(run_of({"evidence": {"review": review}, "tests.Scan": {"evidence": "review"}}))
    first = [[cell.text for cell in table.rows[1].cells] for table in docx.Document(file).tables]
    assert [str(cell) for cell in studies.iloc[0, :5]] in first
    assert [studies["study"][0], "high", "low"] in first
    assert WORKS["Whiting et al. 2011"] in texts(file)
    assert any("by maximum likelihood" in text for text in texts(file))


def test_each_cohort_is_said_to_run_for_its_own_horizon(run_of, word):
    brief = {"markov": "life", "start": "ill", "with": {"life.cycles": 1}}
    with pytest.warns(match="still alive"):
        run = run_of({"cohorts.brief": brief, "outcomes.diseased.discharge": {"cohort": "brief"}})
    prose = " ".join(texts(word(run)))
    assert "(found) for 3 years, in 3 cycles of a year" in prose
    assert "(brief) for a year, in 1 cycle of a year" in prose


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"model": "joint"}, "Estimates are as observed", "posterior medians"),
        ({"model": "verification", "method": "ml"}, "capture-recapture", "Begg|large-sample"),
    ],
)
@pytest.mark.filterwarnings("ignore:Nobody negative on both")
def test_one_studys_methods_are_those_that_it_had(options, said, unsaid, run_of):
    patterns = pd.DataFrame(
        {
            "Scan": [1, 1, 0, 0] * 2,
            "Blood": [1, 0] * 4,
            "ill": ["1"] * 4 + ["0"] * 4,
            "n": [40, 9, 5, 8, 12, 20, 15, 300],
        }
    )
    if options["model"] == "verification":  # nobody who is negative twice is verified
        patterns = patterns.drop(index=3)
        patterns.loc[7, "ill"] = ""
    study = make_evidence(studies=patterns, reference="ill", **options)
    run = run_of({"evidence": {"study": study}, "tests.Scan": {"evidence": "study"}})
    synthesis.methods(draft := Draft(), run)
    assert said in draft.blocks[-1]["text"]
    assert not re.search(unsaid, draft.blocks[-1]["text"])


@pytest.mark.slow
def test_a_network_lists_its_studies_once_and_names_its_parameters_in_words(shared, run_of, word):
    studies = pd.read_csv(shared / "data" / "studies" / "schuetz.csv")
    review = make_evidence(studies=studies, model="network", form="separate")
    scan = {"evidence": "review", "test": "CT"}
    file = word(run_of({"evidence": {"review": review}, "tests.Scan": scan}))
    assert "Included studies" in headings(file, 2)
    found = texts(file)
    tables = docx.Document(file).tables
    assert [len(t.rows) - 1 for t in tables if t.cell(0, 2).text == "TP"] == [len(studies)]
    assert "CT: SD of sensitivity between studies" in found
    assert all("prior on" in text for text in found if "sd_" in text)  # a setting keeps its name
    assert any("no use of comparisons within studies" in text for text in found)


def test_a_psa_made_elsewhere_has_a_report_with_its_names_as_text(word):
    columns = {
        f"{part}.{name}": [scale * at, scale * at**2]
        for part, scale in (("cost", 100), ("qalys", 0.1))
        for at, name in enumerate(NAMES)
    }
    file = word(read_psa(pd.DataFrame(columns)))
    assert set(NAMES) <= set(texts(file))
    assert "Diagnostic accuracy" not in headings(file)
    assert any("made by another model" in text for text in texts(file))


@pytest.mark.slow
def test_names_stay_text_in_every_output(word, tmp_path):
    model = Model(
        title=" ".join(NAMES),
        prevalence="beta(10, 90)",
        parameters={"p": {"value": "gamma(mean=40, se=5)", "label": NAMES[5], "source": NAMES[1]}},
        tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "p", "label": NAMES[5]}},
        strategies={
            name: {"rule": "A", "cost": at, "qalys": at**0.5 / 9e3} for at, name in enumerate(NAMES)
        },
        outcomes={
            "diseased": {"treat": {"qalys": 0.2}, "discharge": {}},
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        scenarios={name: {"p": at} for at, name in enumerate(NAMES)},
        sweeps={"../x": {"p": [0, 50]}},
        settings={"draws": 50},
    )
    run, out = evaluate(model), tmp_path / "deep" / "out"
    assert {*NAMES, " ".join(NAMES)} <= set(texts(word(run)))
    page = write_report(run, out).read_text(encoding="utf-8")
    assert "<td>&lt;b&gt;</td>" in page
    assert "<td><b>" not in page
    assert "<td>a&#34;b</td>" in page
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    for figure in ("ceac", "plane", "scenarios"):
        drawn = ElementTree.parse(out / "figures" / f"{figure}.svg").getroot().itertext()
        assert set(NAMES) <= set(drawn)
    assert set(pd.read_csv(out / "tables" / "strategies.csv")["strategy"]) == {"'=1+1", *NAMES[1:]}
    for table in out.rglob("*.csv"):
        assert not re.search(r'(^|,)"?=', table.read_text(encoding="utf-8"), re.MULTILINE)


@pytest.mark.slow
def test_libreoffice_lays_it_out_near_the_pages_that_the_contents_give(
    case_studies, word, tmp_path
):
    soffice, pdftotext, pdffonts = map(program, ("soffice", "pdftotext", "pdffonts"))
    run = evaluate(load_model(case_studies / "starter" / "model.yaml"), draws=200)
    (tmp_path / "report.docx").write_bytes((file := word(run)).getvalue())
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    for command in (
        [soffice, profile, "--headless", "--convert-to", "pdf", "report.docx"],
        [pdftotext, "-layout", "report.pdf"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    fonts = subprocess.check_output([pdffonts, "report.pdf"], cwd=tmp_path)
    if not re.search(b"Arial|Arimo|LiberationSans", fonts):  # another font breaks lines elsewhere
        missing("A font with Arial's widths, such as Liberation Sans,")
    pages = (tmp_path / "report.txt").read_text(encoding="utf-8").split("\f")
    assert "Chu H, Cole SR" in "".join(pages)
    for entry in (p.text for p in docx.Document(file).paragraphs if p.style.name == "toc 1"):
        *words, page = entry.split("\t")
        line = re.compile(rf"^\s*{' +'.join(map(re.escape, words))}\s*$", re.MULTILINE)
        found = next(at for at, text in enumerate(pages, start=1) if line.search(text))
        assert abs(found - int(page)) <= 1, entry  # a line more or less can move a figure


def test_every_section_of_the_html_report_has_its_place(run_of):
    def placed(psa):
        return {part.write for parts in outline.chapters(psa).values() for part in parts}

    run, in_pieces = run_of(), {model.model, evidence.evidence}
    assert set(RUN_SECTIONS) - placed(run) == in_pieces
    assert placed(PSA(run.simulation)) & set(RUN_SECTIONS) == set(PSA_SECTIONS)
