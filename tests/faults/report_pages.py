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


def tables_of(folder):
    found = []
    for block in re.findall(r"<details.*?</details>", page_of(folder), re.DOTALL):
        head, *rows = (
            [plain(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
            for row in re.findall(r"<tr>.*?</tr>", block, re.DOTALL)
        )
        caption = plain(re.search(r"</b>(.*?)</summary>", block, re.DOTALL)[1])
        (csv,) = re.findall(r"tables/\w+\.csv", block.partition("</table>")[2])
        found.append(Table(caption, pd.DataFrame(rows, columns=head), csv))
    return found
