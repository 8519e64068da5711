import csv
import io
import json
from datetime import UTC, date, datetime, time, timedelta

from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from metalcast.errors import MetalcastError
from metalcast.sources.files.reader import ReadOptions, read_price_file


def get_previous_evening(day):
    return datetime.combine(day, time(), UTC) - timedelta(hours=2)


def make_strftime_formatter(text):
    return lambda day: f"{day:{text}}"


def make_locale_formatter(language):
    return lambda day: format_date(day, "long", language)


# Each date formatter, with the option that a short, ambiguous file may need.
DATE_FORMATS = [
    *((make_strftime_formatter(text), {}) for text in ("%F", "%Y%m%d", "%b %d, %Y", "%F 00:00:00")),
    *(
        (make_strftime_formatter(text), {"date_order": "dmy"})
        for text in ("%d.%m.%Y", "%d/%m/%y", "%d-%b-%y")
    ),
    *(
        (make_locale_formatter(language), {})
        for language in ("de", "fr", "es", "ru", "pl", "ja", "ko")
    ),
    (make_strftime_formatter("%m/%d/%Y"), {"date_order": "mdy"}),
    (make_strftime_formatter("%F 16:30"), {"stamps": "same-day"}),
    (lambda day: str((day - date(1899, 12, 30)).days), {}),
    (lambda day: get_previous_evening(day).isoformat(), {"stamps": "next-day"}),
    (lambda day: f"{get_previous_evening(day).timestamp():.0f}", {"stamps": "next-day"}),
]


def render_csv(separator, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


LAYOUTS = [
    *(lambda rows, separator=separator: render_csv(separator, rows) for separator in ",;\t|"),
    lambda rows: "".join(f"{day:<30}{price:>16}\n" for day, price in rows),
    lambda rows: "".join(
        '"' + line.replace('"', '""') + '"\n' for line in render_csv(",", rows).splitlines()
    ),
    lambda rows: render_csv(",", [rows[0], *([i, *row] for i, row in enumerate(rows[1:], 1))]),
    lambda rows: render_csv(";", [["Our prices"], rows[0], ["Unit", "USD"], *rows[1:], ["End"]]),
    lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    start=st.dates(date(1990, 1, 1), date(2040, 1, 1)),
    cents=st.lists(st.integers(1, 9_000_000), min_size=1, max_size=30),
    dates=st.sampled_from(DATE_FORMATS),
    marks=st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ".")]),
    unit=st.sampled_from(["{}", "${}", "{} €", "{} USD/t"]),
    layout=st.sampled_from(LAYOUTS),
    direction=st.sampled_from([1, -1]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_written_series_reads_back_with_at_most_one_option(
    tmp_path_factory, start, cents, dates, marks, unit, layout, direction, encoding
):
    days = (day for i in range(50) if (day := start + timedelta(i)).weekday() < 5)
    series = [(day, cent / 100) for day, cent in zip(days, cents, strict=False)]
    format_day, options = dates
    separator_table = str.maketrans(dict(zip(",.", marks, strict=True)))
    rows = [
        [format_day(day), unit.format(f"{price:,.2f}".translate(separator_table))]
        for day, price in series
    ]
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_bytes(layout([["Date", "Price"], *rows[::direction]]).encode(encoding))
    try:
        result = read_price_file(path)
    except MetalcastError as error:
        if not any(f"--{option.replace('_', '-')}" in str(error) for option in options):
            raise
        result = read_price_file(path, ReadOptions(**options))
    assert result.rows == series
