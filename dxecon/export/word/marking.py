"""What the full report highlights: all that a section lacks when written without its secrets."""

from collections.abc import Collection, Iterator

from dxecon.export.word.draft import Block
from dxecon.report.document import Confidential, Method

_CHECKLIST = ["Number", "Check"]  # the black-box checks, which every report lists alike


class Paragraph(Confidential):
    """One whose parts are highlighted, except for those of method."""

    parts: list[str]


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
                parts = [p if isinstance(p, Method) else Confidential(p) for p in block["parts"]]
                if any(isinstance(part, Confidential) for part in parts):
                    block["text"] = Paragraph(block["text"])
                    block["text"].parts = parts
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
