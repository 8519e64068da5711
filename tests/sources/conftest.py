import pytest
from openpyxl import Workbook

from metalcast.sources.files.reader import ReadOptions, read_price_file


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "prices.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_price_file(path, ReadOptions(**options))

    return read_content


@pytest.fixture
def workbook(tmp_path):
    def write_workbook(**sheets):
        book = Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "prices.xlsx")
        return tmp_path / "prices.xlsx"

    return write_workbook
