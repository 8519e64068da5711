"""Accepted layouts, encodings, and date and number formats."""

import json
from datetime import date, timedelta

import pytest

from tests.support.price_files import (
    FIRST,
    PLAIN,
    ROWS,
    SECOND,
    list_weekdays,
    parametrize_cases,
    render_csv,
)


@parametrize_cases(
    "text",
    {
        "no header": PLAIN,
        "newest first": "date,price\n2024-01-16,1240\n2024-01-15,1234.5",
        "title and notes": f"Tin\nExported,2024-02-01\n\nDate,Tin\n{PLAIN}\nTotal,2474.5\nBy us",
        "units row": f"date,price\n,USD/t\n{PLAIN}",
        "two-line header cell": f'date,"Tin\nUSD/t"\n{PLAIN}',
        "repeated header": "date,price\n2024-01-15,1234.5\ndate,price\n2024-01-16,1240",
        "separator hint": "sep=;\nDatum;Kurs\n15.01.2024;1.234,50\n16.01.2024;1.240,00",
        "bars, price first": "price|date\n1234,5|2024-01-15\n1240|2024-01-16",
        "close among bars": "Date,Open,Close,Vol\n2024-01-15,1,1234.5,7\n2024-01-16,2,1240,8",
        "identical closes": "Date,Close,Adj Close\n2024-01-15,1234.5,1234.5\n2024-01-16,1240,1240",
        "previous close": "Date,Prev Close,Close\n2024-01-15,1,1234.5\n2024-01-16,2,1240",
        "tenor": f"Date,Tin 3-month\n{PLAIN}",
        "row numbers": "No,date,Tin\n1,2024-01-15,1234.5\n2,2024-01-16,1240",
        "expiry date": "Date,Expiry,Tin\n2024-01-15,2024-04-15,1234.5\n2024-01-16,2024-04-16,1240",
        "one symbol": "Symbol,Date,Close\nSN,2024-01-15,1234.5\nSn.,2024-01-16,1240",
        "holidays": f"date,price\n2024-01-01,Feiertag\n2024-01-02,#N/A\n2024-01-03,\n{PLAIN}",
        "two-digit years": "date,price\n15/01/24,1234.5\n16/01/24,1240",
        "zeros on holidays": f"date,price\n2024-01-01,0\n2024-01-02,0.00\n{PLAIN}",
        "header one short": "Date,Close,Low\n7,2024-01-15,1234.5,1\n8,2024-01-16,1240,2",
        "one short and padded": "Date,Close\n7,2024-01-15,1234.5,\n8,2024-01-16,1240,",
        "series id over the dates": f"Title,Tin\nSeries ID,SN\n{PLAIN}",
        "no header over the dates": "Open,Close\n2024-01-15,1,1234.5\n2024-01-16,2,1240",
        "separator at each row's end": "Date,Open,Close\n2024-01-15,1,1234.5,\n2024-01-16,2,1240,",
        "lines quoted whole": '"Date,""Tin"""\n"2024-01-15,""1,234.5"""\n"2024-01-16,1240"',
        "quoted whole and padded": 'Date,Tin;;\n"2024-01-15,""1,234.5""";;\n"2024-01-16,1240";;',
        "aligned": "Tin, cash\n\nDate          Last price\n 15 Jan 2024   1 234,"
        "5\n 16 Jan 2024  1 240",
        "single spaces": '"Date" "Day low" "Close"\n2024-01-15 1 1,234.5\n2024-01-16 2 1,240',
        "printed data frame": "            Open   Close\nDate\n2024-01-15   1  1234.5\n"
        "2024-01-16   2  1240",
        "long metadata": "Date,Open,Close\n"
        + "Source,us,us\n" * 30
        + "2024-01-15,1,1234.5\n2024-01-16,2,1240",
        "records": '[{"date":"2024-01-15","price":1234.5},{"price":"1240","date":"2024-01-16"}]',
        "records in an envelope": '{"n":3,"data":[{"d":"2024-01-12","v":null},{"d":"2024-01-15",'
        '"v":1234.5},{"d":"2024-01-16","v":1240}]}',
        "a record per line": '{"date":"2024-01-15","tin":1234.5}\n'
        '{"date":"2024-01-16","tin":1240}\n',
        "keyed by date": '{"Tin":{"2024-01-15":{"1. open":1,"4. close":1234.5},'
        '"2024-01-16":{"1. open":2,"4. close":1240}}}',
        "pairs": "[[1705276800000,1234.5],[1705363200000,1240]]",
        "parallel lists": '{"time":[1705276800,1705363200],"q":{"low":[1,'
        '2],"close":[1234.5,1240]}}',
    },
)
def test_layouts_are_read(read, text):
    assert read(text).rows == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "15/01/2024", "1/15/2024", "2024.1.15", "20240115", "15012024", "45306", "15-Jan-24",
        "15JAN2024", "Monday, January 15th, 2024", "15. Januar 2024", "15 de enero de 2024",
        "15 janv. 2024", "2024年1月15日", "2024-01-15T00:00:00+08:00", "1/15/2024 9:00 AM",
        "mar. 15 janv. 2024", "2024년 1월 15일", "15 января 2024", "1705276800", "1705276800000",
        "Mon Jan 15 2024 00:00:00 GMT+0800 (China Standard Time)", "15.01.2024 23:59 Uhr",
    ],
)  # fmt: skip
def test_date_formats_are_read(read, text):
    assert read(f"date\tprice\n{text}\t1234.5").rows == ROWS[:1]


@pytest.mark.parametrize(
    "text",
    [
        "1,234.5", "1.234,5", "1 234,5", "1\xa0234,50", "1'234.50", "$1,234.50", "1.234,50 €",
        "USD 1234.5", "1234.5 USD/t", "1234.5元/克", "1.2345E+03", "1234.500", "+1,234.50",
    ],
)  # fmt: skip
def test_number_formats_are_read(read, text):
    assert read(f"date;price\n2024-01-15;{text}").rows == ROWS[:1]


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8-sig", "日期,收盘"),
        ("utf-16", "日期,收盘"),
        ("cp1251", "Дата,Цена"),
        ("cp932", "日付,終値"),
        ("cp949", "날짜,종가"),
        ("cp1250", "Data,Zamknięcie"),
        ("gbk", "日期,收盘价"),
        ("cp1252", "Date,Clôture"),
        ("cp1252", "Date,Tin (€)"),
    ],
)
def test_encodings_are_read(read, encoding, header):
    result = read(f"{header}\n{PLAIN}".encode(encoding))
    assert (result.rows, result.column) == (ROWS, header.split(",")[1])


@parametrize_cases(
    "days",
    {
        "scattered corrections": [date(2023, 1, 11), date(2023, 6, 5), date(2023, 11, 20)],
        "monthly only at first": [date(2022, month, 1) for month in range(1, 13)]
        + list_weekdays(15),
        "every calendar day": [FIRST + timedelta(i) for i in range(90)],
    },
)
def test_irregular_daily_files_are_read(read, days):
    assert [day for day, _ in read(render_csv(days)).rows] == days


def test_negative_and_duplicate_prices_are_kept_and_skipped_rows_noted(read):
    result = read("date,price\n2024-01-12,.\n2024-01-15,0\n2024-01-16,-2\n2024-01-16,3\nTotal,1")
    assert result.rows == [(SECOND, -2), (SECOND, 3)]
    assert result.notes == [
        "rows without a price skipped: 2 ('0' on line 3, '.' on line 2)",
        "rows without a date skipped: 1 (line 6)",
    ]


def test_zeros_are_values_in_input_series(read):
    assert read("2024-01-15,0\n2024-01-16,-25", is_input=True).rows == [(FIRST, 0), (SECOND, -25)]


def test_pound_sign_in_cp1252_is_read(read):
    assert read("Date,Tin\n2024-01-15,£1234.5\n2024-01-16,£1240".encode("cp1252")).rows == ROWS


def test_json_list_in_record_becomes_numbered_columns(read):
    text = json.dumps([{"d": str(day), "v": [1.5, price, 2.5]} for day, price in ROWS])
    assert read(text, price_column="v.2").rows == ROWS
