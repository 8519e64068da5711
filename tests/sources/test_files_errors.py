"""Malformed and unusable files."""

import json

import pytest

from metalcast.errors import MetalcastError
from metalcast.sources.files.reader import read_price_file
from metalcast.sources.files.sheets import MAX_FILE_MB
from tests.support.price_files import (
    PLAIN,
    list_weekdays,
    parametrize_cases,
    render_csv,
    swap_day_and_month,
)


@parametrize_cases(
    "line",
    {
        "impossible date": "2024-02-30,5",
        "no date": ",5",
        "words for a date": "Lead,",
        "letter in the price": "2024-01-17,12O4",
        "abbreviated price": "2024-01-17,1.2K",
        "overflowing price": "2024-01-17,1e999",
        "other decimal mark": '2024-01-17,"12,5"',
        "unquoted thousands": "2024-01-17,1,234.5",
        "unmatched quote": '2024-01-17,"5',
    },
)
def test_malformed_row_error_names_line(read, line):
    with pytest.raises(MetalcastError, match=r"line 4\b"):
        read(f"date,price\n{PLAIN}{line}\n2024-01-18,1250.5\n")


@parametrize_cases(
    ("text", "message"),
    {
        "empty": ("", "empty"),
        "header only": ("date,price\n", "no row holds"),
        "binary": (bytes(range(256)) * 4, "Save"),
        "broken workbook": (b"PK\x03\x04 and no more", "corrupt"),
        "broken old workbook": (b"\xd0\xcf\x11\xe0 and no more", "corrupt"),
        "too large": (b"0" * (MAX_FILE_MB * 2**20 + 1), f"{MAX_FILE_MB} MB"),
        "cut-off last line": (f"date,price\n{PLAIN}2024-0", "line 4"),
        "malformed first line": (f"2024-13-45,7\n{PLAIN}", "line 1"),
        "empty price column": ("date,price,lots\n2024-01-15,,7", "holds no prices"),
        "two orders": (render_csv(["13/01/2024", "14/01/2024", "01/15/2024"]), "line 4"),
        "two currencies": ("2024-01-15,$5\n2024-01-16,EUR 5", "currencies"),
        "weekly": (render_csv(list_weekdays(100)[::5]), "weekly"),
        "weekly of late": (
            render_csv(list_weekdays(300)[:250] + list_weekdays(300)[250::5]),
            "weekly",
        ),
        "monthly": (
            render_csv(f"01/{m}/{y}" for y in (2022, 2023) for m in range(1, 13)),
            "monthly",
        ),
        "months without days": (render_csv(["Jan 2024", "Feb 2024", "Mar 2024"]), "monthly"),
        "intraday": (render_csv(f"2024-01-15 {hour}:00" for hour in range(9, 13)), "intraday"),
        "time column": ("date,time,price\n2024-01-15,9:00,5\n2024-01-15,9:05,6", "intraday"),
        "long format": ("date,x,price\n2024-01-15,Tin,5\n2024-01-15,Lead,6", "instruments"),
        "stacked metals": ("date,metal,price\n2024-01-15,Tin,5\n2024-01-16,Lead,6", "instruments"),
        "unlabelled metals": (render_csv(list_weekdays(5) * 2), "instruments"),
        "yearly": (render_csv(f"{year}-12-31" for year in range(2020, 2024)), "yearly"),
        "years without days": (render_csv(["2021", "2022", "2023"]), "yearly"),
        "dates across": ("x,2024-01-15,2024-01-16,2024-01-17\nTin,5,6,7", "across"),
        "web page": ("<html><table><tr><td>2024-01-15<td>5", "web page"),
        "gap between spaces": ("Date  Cash  Close\n2024-01-15  5  6\n2024-01-16     7", "line 3"),
        "unquoted decimal commas": ("Tag,Kurs\n2024-01-15,1234,5\n2024-01-16,1240,5", "line 2"),
        "only zeros": ("date,price\n2024-01-15,0", "holds no prices"),
        "cut-off JSON": ('[{"date":"2024-01-15","price":12', "JSON is malformed"),
        "deep JSON": ("[" * 100_000, "JSON is malformed"),
        "nested JSON": ('[{"a":' * 200 + "[1,2,3,4,5]" + "}]" * 200, "no row holds"),
        "long JSON": (json.dumps([[1, 2]] * 500_001), "limit"),
        "wide JSON": (json.dumps([{f"c{i}": 1} for i in range(1001)]), "limit"),
        "JSON of many values": (json.dumps([[]] * 2_000_000), "limit"),
        "scrambled": (render_csv(map(swap_day_and_month, list_weekdays(40))), "scrambled"),
        "scrambled and sorted": (
            render_csv(sorted(map(swap_day_and_month, list_weekdays(150)))),
            "scrambled",
        ),
    },
)
def test_unusable_file_error_names_cause(read, text, message):
    with pytest.raises(MetalcastError, match=message):
        read(text)


def test_missing_file_error_names_path(tmp_path):
    with pytest.raises(MetalcastError, match=r"absent\.csv"):
        read_price_file(tmp_path / "absent.csv")
