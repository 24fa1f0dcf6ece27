"""A report's page, read back as a reader sees it."""

import html
import re
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Table:
    caption: str
    cells: pd.DataFrame
    csv: str


def plain(markup):
    return html.unescape(re.sub(r"<[^>]+>", "", markup)).strip()


def page_of(folder):
    return (folder / "report.html").read_text("utf-8")


def prose_of(folder):
    """All the text but the cells of tables and the names of files."""
    body = page_of(folder).partition("<body>")[2]
    return plain(re.sub(r"<table.*?</table>|(figures|tables)/\w+", "", body, flags=re.DOTALL))


def _cells(table):
    head, *rows = (
        [plain(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
        for row in re.findall(r"<tr>.*?</tr>", table, re.DOTALL)
    )
    return pd.DataFrame(rows, columns=head)


def tables_of(folder):
    """Each table, with its parts side by side if it was too wide to be shown whole."""
    found = []
    for block in re.findall(r"<details.*?</details>", page_of(folder), re.DOTALL):
        parts = map(_cells, re.findall(r"<table.*?</table>", block, re.DOTALL))
        cells = pd.concat(parts, axis="columns")
        caption = plain(re.search(r"</b>(.*?)</summary>", block, re.DOTALL)[1])
        (csv,) = re.findall(r"tables/\w+\.csv", block.rpartition("</table>")[2])
        found.append(Table(caption, cells.loc[:, ~cells.columns.duplicated()], csv))
    return found
