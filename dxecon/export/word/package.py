"""A report as a .docx file: a zip of XML parts, which the templates write, and its figures."""

import io
import re
import zipfile
from datetime import date
from itertools import pairwise

from dxecon.export.redaction import MASK
from dxecon.export.word.assembly import Report
from dxecon.export.word.draft import Block
from dxecon.export.word.marking import Paragraph
from dxecon.export.word.pages import ROOM, keeps_next, number_pages
from dxecon.export.word.tables import fitted
from dxecon.report.document import Confidential
from dxecon.report.rendering import render_drawing
from dxecon.report.templating import templates_of

PARTS = {
    "[Content_Types].xml": "types.xml",
    "_rels/.rels": "root_links.xml",
    "docProps/core.xml": "core.xml",
    "word/_rels/document.xml.rels": "links.xml",
    **{
        f"word/{name}.xml": f"{name}.xml"
        for name in ("document", "styles", "numbering", "settings", "header", "footer")
    },
}
FIRST_PAGE = 3  # after the cover and the contents
CAPTION = 110  # points that a figure leaves free on its page, for a heading and its caption
SCALE = 0.92  # at which two ordinary figures share a page
LEAST_SCALE = 0.72  # a figure that would shrink further turns its page, if that helps
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def as_docx(report: Report) -> bytes:
    blocks, pictures = _laid_out(report.blocks)
    templates = templates_of("dxecon.export.word")
    templates.globals |= {"runs": _runs, "keeps_next": keeps_next, "today": date.today()}
    sections = {b["label"]: b["id"] for b in blocks if b["kind"] == "head" and b["label"]}
    content = {"report": report, "blocks": blocks, "pictures": pictures, "sections": sections}
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, template in PARTS.items():
            xml = templates.get_template(template).render(content)
            file.writestr(name, _NOT_XML.sub("\ufffd", xml))
        for number, png in pictures.items():
            file.writestr(f"word/media/figure{number}.png", png, zipfile.ZIP_STORED)
    return out.getvalue()


def _laid_out(blocks: list[Block]) -> tuple[list[Block], dict[int, bytes]]:
    """The blocks with their numbers, sizes and pages; and each figure, drawn."""
    laid: list[Block] = [{**b, "id": at, "turned": False} for at, b in enumerate(blocks, start=1)]
    for number, table in enumerate((b for b in laid if b["kind"] == "table"), start=1):
        table["number"], (table["grids"], table["turned"]) = number, fitted(table)
    pictures = {}
    for number, figure in enumerate((b for b in laid if b["kind"] == "figure"), start=1):
        size = figure["size"]
        pictures[number], _ = render_drawing(figure["draw"], size, with_svg=False)
        scales = [
            min(SCALE if size[1] < 6 else 1, wide / 72 / size[0], (high - CAPTION) / 72 / size[1])
            for wide, high in ROOM.values()
        ]
        turned = bool(scales[False] < LEAST_SCALE and scales[True] > 1.15 * scales[False])
        extent = [round(914_400 * side * scales[turned]) for side in size]
        figure |= {"number": number, "extent": extent, "turned": turned}
    for following, block in pairwise(reversed(laid)):
        if block["kind"] == "head":  # it goes with what it heads
            block["turned"] = following["turned"]
    number_pages(laid, first=FIRST_PAGE)
    return laid, pictures


def _runs(text: str) -> list[tuple[str, str]]:
    """Stretches of text, each with how it is shown: `marked`, `redacted`, a `break` or plainly."""
    if isinstance(text, Paragraph):
        spaced = (type(part)(f"{part} ") for part in text.parts[:-1])
        return [run for part in (*spaced, text.parts[-1]) for run in _runs(part)]
    plain = "marked" if isinstance(text, Confidential) and MASK not in text else ""
    kinds = {MASK: "redacted", "\n": "break"}
    pieces = re.split(f"({re.escape(MASK)}|\n)", text)
    return [(piece, kinds.get(piece, plain)) for piece in pieces if piece]
