"""Write docs/validation.md, each published figure beside ours: `python tools/validation.py`.

validation.md.in holds the prose, and each function here fills the table of its name. The tables
of NEEDS_DATA read other people's data from ../shared; without it they stay as the page has them.
"""

import re
import warnings
from pathlib import Path

from dxecon import DxeconWarning, evaluate, load_model, read_psa, synthesize
from dxecon.decision import combine_tests, pattern_probabilities
from dxecon.synthesis import paired_study

ROOT = Path(__file__).parent.parent
PAGE, PROSE = ROOT / "docs" / "validation.md", Path(__file__).with_name("validation.md.in")
CASES, DATA = ROOT / "case_studies", ROOT.parent / "shared" / "data"
SIDES = ("sensitivity", "specificity")
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"


def row(label, published, *ours):
    """Ours in the form and to the digits of `published`, and the largest gap between the two."""
    gaps, values = [], iter(ours)

    def like(match):
        digits = len(match[0].partition(".")[2])
        value = round(float(next(values)), digits)
        gaps.append((abs(value - float(match[0].replace(",", ""))), digits))
        return f"{value:z,.{digits}f}"

    shown = re.sub(NUMBER, like, published)
    gap, digits = max(gaps)
    return f"| {label} | {published} | {shown} | {f'{gap:,.{digits}f}' if gap else 'none'} |"


def interval(table, key):
    return table.loc[key, ["estimate", "lower", "upper"]].to_numpy(float)


def hoyer_kuss():
    printed = {
        ("quadrivariate", "ml"): "72.3 (67.2, 77.4); 80.9 (76.8, 85.1); 73.3 (66.7, 79.9); "
        "84.1 (79.7, 88.5); -1.0 (-7.8, 5.7); -3.1 (-8.1, 1.8)",
        ("quadrivariate", "pql"): "72.1 (66.7, 76.9); 80.8 (76.3, 84.7); 73.1 (66.0, 79.1); "
        "84.0 (79.0, 88.0); -1.0 (-7.8, 5.8); -3.1 (-8.2, 2.0)",
        ("shared", "ml"): "69.6 (64.8, 74.4); 80.4 (76.8, 84.0); 73.6 (69.2, 78.0); "
        "82.2 (78.8, 85.5); -4.1 (-5.5, -2.6); -1.8 (-2.2, -1.3)",
        ("shared", "pql"): "69.5 (64.4, 74.1); 80.3 (76.4, 83.7); 73.5 (68.8, 77.7); "
        "82.1 (78.4, 85.3); -4.1 (-10.6, 2.5); -1.8 (-6.8, 3.2)",
    }
    keys = [(test, side) for test in ("HbA1c", "FPG") for side in SIDES]
    keys += [("HbA1c - FPG", f"{side}_difference") for side in SIDES]
    for (model, method), cells in printed.items():
        options = {"model": model, "method": method, "quantiles": "normal", "draws": 1}
        table = synthesize(CASES / "diabetes" / "studies.csv", **options).table
        for (test, quantity), cell in zip(keys, cells.split("; "), strict=True):
            label = f"`{model}`, `{method}`: {test} {quantity.removesuffix('_difference')}"
            yield row(label, cell, *100 * interval(table, (test, quantity)))


def fanshawe():
    study = paired_study(CASES / "repeat_fit" / "fit_repeat.csv", reference="cancer")
    table = study.table.set_index(["test", "quantity"])
    for label, rule, *cells in (
        ("First FIT", "fit1", "0.900 (0.555, 0.997)", "0.901 (0.883, 0.916)"),
        ("Either FIT", "fit1 or fit2", "0.900 (0.596, 0.982)", "0.864 (0.844, 0.881)"),
    ):
        for side, cell in zip(SIDES, cells, strict=True):
            yield row(f"{label}: {side}", cell, *interval(table, (rule, side)))
    yield row("Phi with cancer; without", "0.667; 0.479", *study.dependence["phi"])
    first = {side: table.loc[("fit1", side), "estimate"] for side in SIDES}
    neither = pattern_probabilities(**first, tests=2).query("T1 == 0 and T2 == 0").iloc[0]
    label = "Either of two like the first, if independent: sensitivity; specificity"
    yield row(label, "0.990; 0.811", 1 - neither["diseased"], neither["healthy"])


def ikeda():
    tests = {"sensitivity": 0.6, "specificity": 0.6}
    matrix = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -0.3], [0, 0, -0.3, 1]]
    patterns = pattern_probabilities(**tests, tests=4, correlation=matrix)
    people = 1000 * patterns.sort_values(["T4", "T3", "T2", "T1"])["diseased"]
    cells = "14 21 21 32 50 75 75 112 50 75 75 112 46 69 69 104"
    yield row("Table 2: diseased people with each pattern", cells, *people)
    for phi, cells in {
        0: "0.683 0.710 0.737 0.758 0.759",
        0.3: "0.665 0.693 0.720 0.745 0.757",
        -0.3: "0.697 0.714 0.740 0.761 0.781",
    }.items():
        table = combine_tests(**tests, tests=range(3, 8), correlation=phi, pairs=[(1, 2)]).table
        yield row(f"Table 3: c-index of 3 to 7 tests, phi {phi}", cells, *table["c_logistic"])


def at_means(model):
    return evaluate(model, draws=1).deterministic().table.set_index("strategy")


def sick_sicker():
    changes = {"hr_sick": 3, "hr_sicker": 10, "hr_b": 0.6, "c_sick": 4000, "c_sicker": 15000}
    changes |= {"c_a": 12000, "c_b": 13000, "u_healthy": 1, "u_sick": 0.75, "u_sick_on_a": 0.95}
    changes |= {"course.cycles": 76, "course.counting": "start"}
    simpson = "ifelse((cycle > 1) * (cycle < 76), 1 - (-1)^cycle / 3, 1 / 3)"
    for state in ("Healthy", "Sick", "Sicker"):
        for name in (f"course.states.{state}.cost", f"course.states.{state}.utility"):
            changes[name] = f"{name} * {simpson}"
    table = at_means(load_model(CASES / "sick_sicker" / "model.yaml").replace(changes))
    for strategy, cells in {
        "Standard of care": "151,580; 20.711",
        "A": "284,805; 21.499",
        "B": "259,100; 22.184",
        "AB": "378,875; 23.137",
    }.items():
        yield row(f"{strategy}: cost; QALYs", cells, *table.loc[strategy, ["cost", "qalys"]])
    yield row("ICER of B; of AB", "72,988; 125,764", *table["icer"][["B", "AB"]])


def cdx2():
    model = load_model(CASES / "cdx2" / "model.yaml")
    means = {"r_die": 0.0465439714, "r_recur": 0.0042254675, "hr": 3.0901536382}
    table = at_means(model.replace(means | {"p_mets": 0.9614193067}))
    for strategy, cells in {
        "No testing": "89,890.30; 6.800668",
        "Test and treat": "90,088.02; 6.835662",
    }.items():
        yield row(f"{strategy}: cost; QALYs", cells, *table.loc[strategy, ["cost", "qalys"]])
    yield row("ICER", "5,650", table["icer"]["Test and treat"])


def cdx2_posterior():
    run = evaluate(load_model(CASES / "cdx2" / "model.yaml"))
    for name, scale, cell in (
        ("r_die", 100, "4.69 (3.74, 5.81)"),
        ("r_recur", 1000, "4.30 (3.06, 5.69)"),
        ("hr", 1, "2.93 (1.97, 4.20)"),
        ("p_mets", 1, "0.962 (0.901, 0.990)"),
    ):
        draws = scale * run.draws[name]
        label = f"`{name}`" + (f", times {scale:,}" if scale > 1 else "")
        yield row(label, cell, draws.mean(), *draws.quantile([0.025, 0.975]))
    correlation = run.draws["r_recur"].corr(run.draws["hr"])
    yield row("Correlation of `r_recur` and `hr`", "-0.464", correlation)


def screening():
    model = load_model(CASES / "screening" / "model.yaml")
    table = 100 * evaluate(model, draws=1).programmes().table.set_index("strategy")
    columns = ["tests.Screen", "found", "surfaced", "deaths.died_of_cancer", "overdiagnosed"]
    for strategy, cells in {
        "No screening": "0; 0; 4,520; 2,676; 0",
        "45 to 65 every 10": "277,394; 1,121; 3,472; 2,229; 73",
        "35 to 75 every 5": "811,946; 2,302; 2,406; 1,732; 188",
        "35 to 85 every 2": "2,170,085; 3,761; 1,205; 1,206; 446",
    }.items():
        yield row(strategy, cells, *table.loc[strategy, columns])


def brain_biopsy():
    utility = at_means(load_model(CASES / "brain_biopsy" / "model.yaml"))["qalys"]
    printed = {
        "Treat all": "0.566",
        "Biopsy, and treat if positive": "0.558",
        "Treat none": "0.494",
    }
    return [row(strategy, cell, utility[strategy]) for strategy, cell in printed.items()]


def reviews(printed):
    for label, (file, options, *cells) in printed.items():
        fit = synthesize(DATA / "studies" / file, method="ml", draws=1, **options)
        for quantity, cell in zip((*SIDES, "correlation", "log_likelihood"), cells, strict=False):
            yield row(
                f"{label}: {quantity.replace('_', '-')}", cell, *interval(fit.table, quantity)
            )


def bivariate():
    dementia = "0.7975 (0.7219, 0.8567)", "0.6540 (0.5573, 0.7395)", "-0.599", "-82.803"
    telomerase = "0.7672 (0.6982, 0.8243)", "0.9122 (0.7498, 0.9730)", "-1.000", "-50.387"
    anticcp = "0.6578 (0.5995, 0.7116)", "0.9573 (0.9439, 0.9675)"
    ct = "0.972 (0.962, 0.980)", "0.874 (0.845, 0.898)"
    return reviews(
        {
            "Dementia, metandi": ("csf_dementia.csv", {}, *dementia),
            "Telomerase, metandi": ("telomerase.csv", {}, *telomerase),
            "Anti-CCP, dtametaTMB": ("anticcp.csv", {}, *anticcp),
            "Coronary CT, Schuetz et al.": ("schuetz.csv", {"test": "CT"}, *ct),
        }
    )


def unlike():
    audit = "0.891 (0.808, 0.941)", "0.780 (0.715, 0.833)", "-0.854"
    mri = "0.871 (0.830, 0.903)", "0.703 (0.588, 0.797)"
    return reviews(
        {
            "AUDIT-C, mada": ("auditc.csv", {}, *audit),
            "Coronary MRI, Schuetz et al.": ("schuetz.csv", {"test": "MRI"}, *mri),
        }
    )


def cutoffs():
    options = {"model": "cutoffs", "method": "ml", "structure": "common-scale"}
    fit = synthesize(DATA / "studies" / "hba1c_thresholds.csv", **options)
    for cutoff, cells in {
        5.5: "0.8946; 0.4940",
        6: "0.6446; 0.8983",
        6.5: "0.3049; 0.9853",
        7: "0.1055; 0.9977",
    }.items():
        yield row(
            f"Sensitivity; specificity at {cutoff}%", cells, *fit.curve(cutoff).loc[0, [*SIDES]]
        )


def decisions():
    psa = read_psa(DATA / "psa" / "chemo.csv", wtp=20_000)
    best = psa.net_benefit().table.set_index("strategy")["probability_best"]
    evpi = psa.evpi().table.set_index("wtp")["evpi"][20_000]
    yield row("ICER, dampack and BCEA", "19,662.04", psa.incremental().table["icer"].max())
    yield row("Chance that the novel drug is best, BCEA", "0.495375", best["novel"])
    yield row("EVPI, voi", "365.0281", evpi)
    evppi = psa.evppi({"Side effects": ["p_side_effects_t1"]}).table["evppi"].item()
    yield row("EVPPI of `p_side_effects_t1`, voi (standard error 5)", "24.5", evppi)


STANDS_ALONE = (hoyer_kuss, fanshawe, ikeda, sick_sicker, cdx2, screening, brain_biopsy)
# Their last digits follow the sampler's path. The tests hold them to their Monte Carlo errors.
SAMPLED = (cdx2_posterior,)
NEEDS_DATA = (bivariate, cutoffs, decisions, unlike)


def table_of(rows):
    with warnings.catch_warnings(action="ignore", category=DxeconWarning):
        lines = ["| Figure | Theirs | dxecon | Largest gap |", "|---|--:|--:|--:|", *rows()]
    return "\n".join([f"<!-- {rows.__name__} -->", "", *lines])


def as_it_stands(rows):
    return re.search(rf"<!-- {rows.__name__} -->\n(\n\|.*)+", PAGE.read_text("utf-8"))[0]


def page(fresh):
    """The page, with the tables of `fresh` worked out again."""
    tables = {
        rows.__name__: table_of(rows) if rows in fresh else as_it_stands(rows)
        for rows in (*STANDS_ALONE, *SAMPLED, *NEEDS_DATA)
    }
    return PROSE.read_text("utf-8").format(**tables)


if __name__ == "__main__":
    if not DATA.is_dir():
        print(f"There is no {DATA}, so the tables that need it are kept as they were.")
    PAGE.write_text(
        page(STANDS_ALONE + SAMPLED + NEEDS_DATA * DATA.is_dir()), "utf-8", newline="\n"
    )
