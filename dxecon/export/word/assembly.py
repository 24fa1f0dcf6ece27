"""From a run to the report's blocks in order, marked or redacted."""

import warnings
from dataclasses import dataclass, field

from dxecon.errors import Withheld, plural
from dxecon.export.blinding import Secret, blinded
from dxecon.export.redaction import MASK, Remark, has_secrets
from dxecon.export.word import checklists, methods, outline, references
from dxecon.export.word.draft import Block, Draft
from dxecon.export.word.marking import is_marked, mark
from dxecon.export.word.outline import SETTINGS, Part
from dxecon.graph.measured import PeopleNotSavedError
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Confidential
from dxecon.report.write import new_document


@dataclass
class Report:
    title: str
    subtitle: str
    status: str  # for the head of each page
    cover: list[Block]
    blocks: list[Block] = field(default_factory=list)

    def head(self, level: int, text: str, number: str = "") -> None:
        breaks = not self.blocks or text.startswith(("Appendix A", "Appendix B"))
        head = {"level": level, "text": text, "label": number, "breaks": breaks and level == 1}
        self.blocks.append({"kind": "head", **head})


def report(psa: PSA, *, redact: bool) -> Report:
    public, secrets = psa, list[Secret]()
    if isinstance(psa, Run) and has_secrets(psa.model):
        public, secrets = blinded(psa)
    if redact:
        psa = public  # from here on, nothing holds a secret
    chapters = outline.chapters(psa)
    written = _sections(chapters, psa)
    if secrets:
        with warnings.catch_warnings(action="ignore"):
            told = written if redact else _sections(chapters, public, like=written)
        for key, blocks in written.items():
            mark(blocks, told.get(key, []), set(public.strategies))
    title = psa.title if psa.title == public.title else Confidential(psa.title)
    status, cover = _cover(psa, secrets, redact=redact)
    made = Report(
        title, new_document("", plural(psa.simulation.size, "draw")).subtitle, status, cover
    )
    numbers, touched = _body(made, chapters, written)
    cheers, listing, works = Draft(), Draft(), Draft()
    checklists.cheers(cheers, psa, numbers)
    if psa is not public:
        checklists.cheers(blind := Draft(), public, numbers)
        mark(cheers.blocks, blind.blocks, ())
    checklists.confidential(listing, secrets, touched, redact=redact)
    for work in references.cited_in([b.get("text", "") for b in made.blocks + cheers.blocks]):
        works.text(work, style="reference")
    for heading, blocks in {
        "References": works.blocks,
        f"Appendix A. {SETTINGS}": written.get("settings", []),
        "Appendix B. CHEERS 2022 checklist": cheers.blocks,
        "Appendix C. Confidential information": listing.blocks,
    }.items():
        made.head(1, heading)
        _place(made, blocks, level=2)
    return made


def _sections(
    chapters: dict[str, list[Part]], psa: PSA, like: dict[str, list[Block]] | None = None
) -> dict[str, list[Block]]:
    """The blocks of each part that has any, by its key.

    The methods name the analyses that these blocks report or, if it is given, that `like` does.
    """
    parts = [part for parts in chapters.values() for part in parts]
    found = {part.key: blocks for part in parts if (blocks := _section(part, psa))}
    methods.analysis(draft := Draft(), psa, _analyses(like or found))
    return found | {"analysis": draft.blocks}


def _analyses(written: dict[str, list[Block]]) -> set[str]:
    """The parts that have results, shown or not, and do not merely say why they have none."""

    def counts(key: str, block: Block) -> bool:
        drawn = block.get("name") == "tornado" if key == "inputs" else "caption" in block
        return drawn or block.get("style") == "withheld"

    return {key for key, blocks in written.items() if any(counts(key, block) for block in blocks)}


def _section(part: Part, psa: PSA) -> list[Block]:
    labels = psa.model.structure.labels if isinstance(psa, Run) else None
    for write in filter(None, (part.write, part.remainder)):
        try:
            write(draft := Draft(labels, psa.effect), psa)
        except Withheld:
            continue
        except PeopleNotSavedError as error:
            draft.text(f"This is incomplete. {error}", style="alert")
        return draft.blocks
    said = any(block["kind"] not in ("section", "heading") for block in draft.blocks)
    draft.withheld(f"{'The rest of this' if said else 'This'} rests on a confidential value.")
    return draft.blocks


def _body(
    made: Report, chapters: dict[str, list[Part]], written: dict[str, list[Block]]
) -> tuple[dict[str, str], list[str]]:
    """Add the numbered chapters. Gives each part's number, and those with marks or redactions."""
    numbers, touched, count = {}, [], 0
    for chapter, planned in chapters.items():
        parts = [part for part in planned if part.key in written]
        if chapter != SETTINGS and parts:
            made.head(1, chapter, str(count := count + 1))
        for at, part in enumerate(parts, start=1):
            blocks, title = written[part.key], part.title
            number = (
                "Appendix A" if chapter == SETTINGS else f"{count}.{at}" if title else str(count)
            )
            numbers[part.key] = number
            if any(is_marked(block) or _is_redacted(block) for block in blocks):
                touched.append(f"{number} {title or chapter}")
            if title:
                made.head(2, title, number)
            if chapter != SETTINGS:
                _place(made, blocks, level=3 if title else 2, under="" if title else number)
    return numbers, touched


def _place(made: Report, blocks: list[Block], level: int, under: str = "") -> None:
    """Add a section's blocks. Its headings are numbered if they come straight `under` a chapter."""
    numbers = (f"{under}.{at}" if under else "" for at in range(1, len(blocks) + 1))
    for at, block in enumerate(blocks):
        if block["kind"] == "heading" or (block["kind"] == "section" and at):
            made.head(level, block["text"], next(numbers))
        elif block["kind"] != "section":
            made.blocks.append(block)


def _is_redacted(block: Block) -> bool:
    return MASK in str([block.get(key) for key in ("text", "caption", "points", "rows")])


def _cover(psa: PSA, secrets: list[Secret], *, redact: bool) -> tuple[str, list[Block]]:
    draft, status = Draft(), ""
    remarks = [note for note in psa.notes if isinstance(note, Remark)]
    if secrets and not redact:
        status = "Confidential"
        draft.text(
            "This report holds confidential information. Confidential values, and the results from "
            "which they could be worked back, are highlighted in turquoise and underlined. Where a "
            "caption is marked, so is its figure, or the order and choice of its table's rows. "
            "Appendix C lists the values.",
            style="alert",
        )
    elif secrets:
        status = "Redacted copy"
        draft.text(
            "This is a redacted copy. Confidential values, and the results from which they could "
            f"be worked back, are not in this file; {MASK} shows where they stood. Appendix C "
            "lists the values.",
            "What remains is a run on public values." if remarks else "",
            style="alert",
        )
    elif remarks:
        status = "Redacted copy, on public values"
        draft.text(
            "This is a redacted copy: a whole run on public values, in place of the confidential "
            "ones. Its results, and perhaps its conclusion, differ from those of the confidential "
            "report.",
            style="alert",
        )
    draft.bullets(remarks)
    return status, draft.blocks
