import io

import openpyxl
import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def book(save):
    """A workbook of these sheets, each a list of rows. `merged` holds ranges of the first."""

    def book(sheets, merged=(), name="book.xlsx"):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for title, rows in sheets.items():
            sheet = made.create_sheet(title)
            for row in rows:
                sheet.append(row)
        for cells in merged:
            made.worksheets[0].merge_cells(cells)
        made.save(stream := io.BytesIO())
        return save(stream.getvalue(), name)

    return book


@pytest.fixture
def lookup(simple):
    """A model's lookup as a mapping from key to value, and its description."""

    def lookup(**spec):
        value = simple(lookups={"q": spec}).structure.graph.values["q()"]
        column = value.definition.columns[value.definition.value]
        return dict(zip(value.definition.keys, column.ravel(), strict=True)), value.text

    return lookup
