"""What the full report highlights: all that a section lacks when written without its secrets."""

import re
from collections.abc import Collection, Iterator

from dxecon.report.document import Confidential
from dxecon.report.export.word.draft import Block

# How each sentence opens that explains a method, and reads the same whatever the results are.
# One that is missing here is merely highlighted when it need not be.
METHOD = (
    "Each input spans its 95% interval in turn",
    "Inputs that are uncertain together",
    "Up to its highest price, a strategy",
    "Each is a whole probabilistic run",
    "Prevalence is fixed at each value in turn",
    "Net benefit is linear in it",
    "Net benefit is not linear in it",
    "Each test is moved along its summary curve",
    "The best point has the highest expected net benefit",
    "The acceptable points lose under",
    "A false positive fraction (fpf) helps only if",
    "The best point for one test depends on",
    "Gain is the net benefit over",
    "Two tests on one path may err",
    "Each pair's dependence is swept",
    "Ranking people by the likelihood ratio",
    "A logistic combination gives each result",
    "Neither counts what the tests cost",
    "The search ranges over every way",
    "It takes the model at its word",
    "For teaching, the run is repeated",
    "Each keeps its own spread",
    "The EVPPI is the part that",
    "It is found by regression",
    "Each changes the inputs in a way",
    "Checks 1 to 12 follow TECH-VER",
    "They test the base case's arithmetic",
    "Monte Carlo (MC) errors are standard errors",
    "Four times the draws halves them",
)
_CHECKLIST = ["Number", "Check"]  # the black-box checks, which every report lists alike
_SENTENCE_END = re.compile(r"(?<=\. )(?=[A-Z])")


class Paragraph(Confidential):
    """One whose sentences are highlighted, except for those of method."""

    @property
    def sentences(self) -> list[str]:
        return [s if s.startswith(METHOD) else Confidential(s) for s in _SENTENCE_END.split(self)]


def mark(blocks: list[Block], public: list[Block], strategies: Collection[str]) -> None:
    """`public` holds the same section's blocks, written without the confidential values."""
    said = {block[key] for block in public for key in ("text", "caption") if key in block}
    said.update(point for block in public for point in block.get("points", ()))
    drawn = {_picture(block) for block in public if block["kind"] == "figure"}
    tables = [block for block in public if block["kind"] == "table"]
    for block in blocks:
        match block["kind"]:
            case "heading":  # it can tell something only by a number
                if block["text"] not in said and any(map(str.isdigit, block["text"])):
                    block["text"] = Confidential(block["text"])
            case "text" if block["text"] not in said:
                paragraph = Paragraph(block["text"])
                if any(isinstance(each, Confidential) for each in paragraph.sentences):
                    block["text"] = paragraph
            case "bullets":
                block["points"] = [(str if p in said else Confidential)(p) for p in block["points"]]
            case "figure" if _picture(block) not in drawn:
                block["caption"] = Confidential(block["caption"])
            case "table":
                twins = [table for table in tables if table["caption"] == block["caption"]]
                _mark_cells(block, twins or tables, strategies)
                if block["caption"] not in said:
                    block["caption"] = Confidential(block["caption"])


def _mark_cells(table: Block, public: list[Block], strategies: Collection[str]) -> None:
    known = {fact for other in public for *_, fact in _cells(other, strategies)}
    # A strategy that heads its row is given, and one further along is a result.
    subject = next((name for name, _ in table["columns"] if name != "WTP"), "")
    is_checklist = [name for name, _ in table["columns"][:2]] == _CHECKLIST
    fixed = _CHECKLIST if is_checklist else ["WTP"]
    for row, at, fact in list(_cells(table, strategies)):
        _, column, cell = fact
        given = column in fixed or (column == subject == "Strategy" and cell in strategies)
        row[at] = (str if given or fact in known or not cell else Confidential)(cell)


def is_marked(block: Block) -> bool:
    texts = [block.get("text"), block.get("caption"), *block.get("points", ())]
    texts += [cell for row in block.get("rows", ()) for cell in row]
    return any(isinstance(text, Confidential) for text in texts)


def _picture(block: Block) -> tuple[str, ...]:
    return block["name"], block["caption"], block["shows"]


def _cells(
    table: Block, strategies: Collection[str]
) -> Iterator[tuple[list[str], int, tuple[str, str, str]]]:
    """Each cell's place, and what it states: of which row, under which heading, what."""
    for row in table["rows"]:
        subject = next((cell for cell in row if cell in strategies), row[0])
        for at, (name, _) in enumerate(table["columns"]):
            yield row, at, (subject, name, row[at])
