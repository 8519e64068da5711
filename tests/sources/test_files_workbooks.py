"""Workbooks: sheet selection, cell types and size limits."""

import zipfile
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from metalcast.errors import MetalcastError
from metalcast.sources.files.excel_worker import MAX_UNPACKED_MB
from metalcast.sources.files.reader import ReadOptions, read_price_file
from tests.support.price_files import (
    FIRST,
    PLAIN,
    ROWS,
    list_weekdays,
)


def test_only_sheet_with_prices_is_read_without_decimal_option(workbook):
    rows = [
        ["Tin"],
        [],
        [None, "Date", "Price"],
        [None, datetime.fromisoformat("2024-01-15"), 1.234],
    ]
    result = read_price_file(workbook(About=[["Notes"]], Empty=[], Tin=rows))
    assert (result.sheet, result.column, result.rows) == ("Tin", "Price", [(FIRST, 1.234)])


def test_several_price_sheets_need_option(workbook):
    path = workbook(Lead=[[FIRST, 9]], Tin=ROWS)
    with pytest.raises(MetalcastError, match=r"--sheet.*'Lead'.*'Tin'"):
        read_price_file(path)
    assert read_price_file(path, ReadOptions(sheet="tin")).rows == ROWS


def test_partly_converted_dates_are_rejected(workbook):
    path = workbook(Tin=[[date(2024, 11, 1), 5], [date(2024, 12, 1), 6], ["01/15/2024", 7]])
    with pytest.raises(MetalcastError, match="scrambled"):
        read_price_file(path)


def test_zip_bomb_is_rejected(workbook):
    path = workbook(Tin=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/padding.xml", bytes(MAX_UNPACKED_MB * 2**20))
    with pytest.raises(MetalcastError, match="unpacks to more"):
        read_price_file(path)


@pytest.mark.parametrize("corner", ["XFD1048576", "CL1000000", "CV30000"])
def test_huge_sparse_sheet_is_rejected(tmp_path, corner):
    book = Workbook()
    book.active["A1"] = book.active[corner] = 1
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(MetalcastError, match="unpacks to more"):
        read_price_file(tmp_path / "sparse.xlsx")


def test_sheet_error_lists_only_daily_sheets_and_is_short(workbook):
    header = ["Date", *(f"Currency number {i}" for i in range(30))]
    daily = [header, *([day, *range(1, 31)] for day in list_weekdays(10))]
    yearly = [header, *([date(year, 12, 31), *range(1, 31)] for year in range(2010, 2020))]
    with pytest.raises(MetalcastError, match=r"'Daily'.*'Indexed'") as raised:
        read_price_file(workbook(Yearly=yearly, Daily=daily, Indexed=daily))
    assert "Yearly" not in str(raised.value)
    assert len(str(raised.value).partition(".xlsx")[2]) < 400
    assert read_price_file(workbook(Yearly=yearly, Tin=ROWS)).rows == ROWS


def test_malformed_sheet_still_counts_as_candidate(workbook):
    with pytest.raises(MetalcastError, match="--sheet"):
        read_price_file(workbook(Lead=ROWS, Tin=[*ROWS, [date(2024, 1, 17), "12O4"]]))


def test_text_in_single_workbook_column_is_split(workbook):
    assert read_price_file(workbook(Tin=[[line] for line in PLAIN.split()])).rows == ROWS
