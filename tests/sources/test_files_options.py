"""Ambiguous files, and the options that resolve them."""

import json
from datetime import date

import pytest

from metalcast.errors import MetalcastError
from tests.support.price_files import (
    FIRST,
    ROWS,
    list_weekdays,
    parametrize_cases,
)


@parametrize_cases(
    ("text", "column_kind", "options"),
    {
        "two metals": (
            "date,Lead price,Tin\n2024-01-15,9,1234.5",
            "price",
            {"price_column": "tin"},
        ),
        "no header": ("2024-01-15,9,1234.5", "price", {"price_column": "3"}),
        "traded value": ("date,Cash,Value\n2024-01-15,1234.5,9", "price", {"price_column": "Cash"}),
        "only a volume": ("date,Volume\n2024-01-15,1234.5", "price", {"price_column": "2"}),
        "two dates": ("a,b,Tin\n2024-02-20,2024-01-15,1234.5", "date", {"date_column": "b"}),
        "serial or price": ("45306,1234.5", "date", {"date_column": "1"}),
    },
)
def test_ambiguous_column_error_names_option(read, text, column_kind, options):
    with pytest.raises(MetalcastError, match=f"--{column_kind}-column"):
        read(text)
    assert read(text, **options).rows == ROWS[:1]


@parametrize_cases(
    ("line", "message", "options", "row"),
    {
        "day first": ("01/02/2024;5", "--date-order", {"date_order": "dmy"}, (date(2024, 2, 1), 5)),
        "month first": ("01/02/24;5", "--date-order", {"date_order": "mdy"}, (date(2024, 1, 2), 5)),
        "decimal point": ("2024-01-15;1.234", "--decimal", {"decimal": "."}, (FIRST, 1.234)),
        "thousands point": ("2024-01-15;1.234", "--decimal", {"decimal": ","}, (FIRST, 1234)),
    },
)
def test_ambiguous_format_error_names_option(read, line, message, options, row):
    with pytest.raises(MetalcastError, match=message):
        read(f"date;price\n{line}")
    assert read(f"date;price\n{line}", **options).rows == [row]


def test_three_decimals_beside_iso_date_and_spaces_need_no_option(read):
    assert read("2024-01-15   901.360").rows == [(FIRST, 901.36)]


@pytest.mark.parametrize(
    "text", ["15.01.2024   901.360", "2024-01-15\t901.360", "2024-01-15 998\n2024-01-16 1.002"]
)
def test_three_decimals_in_other_layouts_need_option(read, text):
    with pytest.raises(MetalcastError, match="--decimal"):
        read(text)


MIXED_INSTRUMENTS = "metal,type,date,price\n" + "".join(
    f"{metal},{kind},{day},{price + offset}\n"
    for day, price in ROWS
    for metal, kind, offset in [("Tin", "3M", 9), ("Tin", "Cash", 0), ("Lead", "Cash", 5)]
)


@parametrize_cases(
    ("where", "message"),
    {
        "no condition": ((), r"'Tin', 'Lead'.*--where metal=Tin"),
        "still mixed": (("metal=Tin",), "--where type=3M"),
        "no match": (("metal=Zinc",), r"no row has 'Zinc'.*'Tin', 'Lead'"),
        "no column": (("Tin",), "COLUMN=VALUE"),
    },
)
def test_insufficient_where_option_error_names_remedy(read, where, message):
    with pytest.raises(MetalcastError, match=message):
        read(MIXED_INSTRUMENTS, where=where)


def test_where_conditions_select_one_instrument(read):
    assert read(MIXED_INSTRUMENTS, where=("Metal=tin", "2=cash")).rows == ROWS


def test_column_is_matched_by_header_or_metadata_row(read):
    text = ";TIN.D;TIN.D_FLAGS\n;Zinn;\nStellen;4;\nQuelle;Wir;\n2024-01-15;1234,5;"
    for name in (None, "tin.d", "Zinn"):
        result = read(text, price_column=name)
        assert (result.column, result.rows) == ("TIN.D", ROWS[:1])


def test_several_json_lists_are_sheets(read):
    lists = {"lead": [(day, 9) for day, _ in ROWS], "tin": ROWS}
    with pytest.raises(MetalcastError, match=r"--sheet.*'lead'.*'tin'"):
        read(json.dumps(lists, default=str))
    assert read(json.dumps(lists, default=str), sheet="tin").rows == ROWS


def test_side_by_side_tables_need_only_price_column(read):
    text = "Date,Lead,Date,Tin\n2024-01-11,8,2024-01-15,1234.5\n2024-01-12,9,2024-01-16,1240"
    with pytest.raises(MetalcastError, match=r"--price-column.*'Lead'.*'Tin'"):
        read(text)
    assert read(text, price_column="Tin").rows == ROWS


def test_ambiguous_column_error_includes_next_error(read):
    with pytest.raises(MetalcastError, match=r"--price-column.*--date-order"):
        read("date,Lead,Tin\n01/02/2024,5,6")


def test_weekly_file_error_offers_no_price_column(read):
    with pytest.raises(MetalcastError, match="csv: the prices are weekly"):
        read("date,Lead,Tin\n" + "".join(f"{day},5,6\n" for day in list_weekdays(50)[::5]))
