"""The remedies in the errors of `import`, the file source and the feeds, applied as printed."""

import io
import re
import shlex
from datetime import date

import pytest
from openpyxl import Workbook

from tests.support.homes import (
    LAST_DAY,
    make_metal_prices,
    scale_prices,
    travel_to_morning_after,
    write_prices,
)
from tests.support.offered_commands import parse_offered_command

PRICES = {date(2024, 1, 15): 1234.5, date(2024, 1, 16): 1240.0}
PLAIN_FILE = "date,price\n2024-01-15,1234.5\n2024-01-16,1240"
# The file, a pattern whose groups are the option and value that the error offers, and the result.
AMBIGUOUS_FILES = {
    "price column": (
        "date,cash,forward\n2024-01-15,1234.5,9\n2024-01-16,1240,8",
        r"Give (--price-column) one of: (\d)",
        PRICES,
    ),
    "date column": (
        "fixed,prompt,price\n2024-01-15,2024-04-15,1234.5\n2024-01-16,2024-04-16,1240",
        r"Give (--date-column) one of: (\d)",
        PRICES,
    ),
    "date order": (
        "date,price\n01/02/2024,1234.5",
        r"(--date-order) (\w+)",
        {date(2024, 2, 1): 1234.5},
    ),
    "decimal mark": (
        "date;price\n15.01.2024;1.240",
        r"1240 with (--decimal) (.)",
        {date(2024, 1, 15): 1240},
    ),
    "instruments": (
        "date,metal name,price\n2024-01-15,Tin 3M,1234.5\n2024-01-15,Lead,9",
        r"(--where) ('.+?')",
        {date(2024, 1, 15): 1234.5},
    ),
    "intraday": (
        "date,time,price\n2024-01-15,9:00,1234.5\n2024-01-15,10:00,9",
        r"(--where) (COLUMN=VALUE)",
        {date(2024, 1, 15): 1234.5},
    ),
    "closing time": (
        "date,price\n2024-01-15 22:00,1234.5\n2024-01-16 22:00,1240",
        r"(--stamps) (same-day)",
        PRICES,
    ),
    "opening time": (
        "date,price\n2024-01-15 22:00,1240",
        r"(--stamps) (next-day)",
        {date(2024, 1, 16): 1240},
    ),
    "sheet": (
        {"Tin": PRICES.items(), "Lead": [(date(2024, 1, 15), 9)]},
        r"Give (--sheet) .*?: ('\w+')",
        PRICES,
    ),
}
parametrize_ambiguous_files = pytest.mark.parametrize(
    ("content", "pattern", "expected"), AMBIGUOUS_FILES.values(), ids=AMBIGUOUS_FILES
)


def write_file(path, content):
    """Write text, or a workbook from {sheet name: rows}."""
    if isinstance(content, str):
        path.write_text(content)
        return path
    book = Workbook()
    for name, rows in content.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def parse_option(pattern, message):
    printed = " ".join(re.search(pattern, message).groups())
    return shlex.split(printed.replace("COLUMN=VALUE", "time=9:00"))


@parametrize_ambiguous_files
def test_option_from_import_error_imports_file(home, content, pattern, expected):
    path = write_file(home.directory / "cobalt.dat", content)
    home.run_cli("import", path, *parse_option(pattern, home.run_cli("import", path, code=1).err))
    assert home.read_accepted_prices("cobalt") == expected


@parametrize_ambiguous_files
def test_setting_from_file_source_error_fetches_file(home, content, pattern, expected):
    home.configure("series.cobalt", source="file", path="cobalt.dat")
    write_file(home.directory / "cobalt.dat", content)
    message = home.run_cli("fetch", "--series", "cobalt", code=1).err
    option, value = parse_option(pattern, message)
    table, key = re.search(rf"under `\[(.+?)\]`.*`(\w+)` for {option}", message).groups()
    home.configure(table, **{key: value})
    home.run_cli("fetch", "--series", "cobalt")
    assert home.read_accepted_prices("cobalt") == expected


@pytest.mark.parametrize(
    ("pattern", "series_id"),
    [(r"(--series NEW_ID)", "new_id"), (r"with (--revise)", "cobalt")],
    ids=["new series", "revise"],
)
def test_option_from_unit_mismatch_error_imports_file(home, pattern, series_id):
    home.load({"cobalt": PRICES})
    path = write_prices(home.directory / "cobalt.csv", scale_prices(PRICES, 10).items())
    arguments = parse_option(pattern, home.run_cli("import", path, code=1).err)
    home.run_cli("import", path, *map(str.lower, arguments))
    assert home.read_accepted_prices(series_id) == scale_prices(PRICES, 10)


def test_command_from_changed_file_source_error_revises_prices(home):
    home.configure("series.cobalt", source="file", path="cobalt.csv")
    write_prices(home.directory / "cobalt.csv", PRICES.items())
    home.run_cli("fetch", "--series", "cobalt")
    write_prices(home.directory / "cobalt.csv", scale_prices(PRICES, 10).items())
    home.run_cli(*parse_offered_command(home.run_cli("fetch", "--series", "cobalt", code=1).err))
    assert home.read_accepted_prices("cobalt") == scale_prices(PRICES, 10)


def test_setting_from_seven_day_error_fetches_weekends(home):
    prices = {date(2024, 1, day): 100.0 + day % 3 for day in range(1, 30)}
    home.configure("series.cobalt", source="file", path="cobalt.csv")
    write_prices(home.directory / "cobalt.csv", prices.items())
    message = home.run_cli("fetch", "--series", "cobalt", code=1).err
    key, value, table = re.search(r'`(\w+) = "(\w+)"` under `\[(.+?)\]`', message).groups()
    home.configure(table, **{key: value})
    home.run_cli("fetch", "--series", "cobalt")
    assert home.read_accepted_prices("cobalt") == prices
    assert home.opened.catalog["cobalt"].calendar == "daily"


def test_rows_after_real_gap_import_from_separate_file(home):
    *history, last = make_metal_prices()["lme_zinc"].items()
    path = write_prices(home.directory / "cobalt.csv", [*history[:-40], last])
    assert "a separate file" in home.run_cli("import", path, code=1).err
    for rows in (history[:-40], [last]):
        home.run_cli("import", write_prices(path, rows))
    assert home.read_accepted_prices("cobalt") == dict([*history[:-40], last])


def test_setting_from_known_unit_error_allows_import(home):
    path = write_file(home.directory / "cobalt.csv", PLAIN_FILE)
    home.run_cli("import", path, "--unit", "t")
    message = home.run_cli("import", path, "--unit", "lb", code=1).err
    key, table = re.search(r"set `(\w+)` under \[(.+?)\]", message).groups()
    home.configure(table, **{key: "lb"})
    home.run_cli("import", path, "--unit", "lb")
    assert home.read_view("series", series_id="cobalt")[0]["unit"] == "lb"


def test_calendar_from_shifted_week_error_allows_import(home):
    prices = {date(2024, 7, day): 100.0 + day % 3 for day in range(7, 26) if day % 7 < 5}
    path = write_prices(home.directory / "cobalt.csv", prices.items())
    key = re.search(r"a calendar with that `(\w+)`", home.run_cli("import", path, code=1).err)[1]
    home.configure("calendars.gulf", **{key: ["Sun", "Mon", "Tue", "Wed", "Thu"]})
    home.run_cli("import", path, "--calendar", "gulf")
    assert home.read_accepted_prices("cobalt") == prices


@pytest.mark.parametrize("fault", ["403", "500", "changed_columns"])
def test_command_from_feed_error_imports_prices(nights, home, fault):
    nights.sites.prices.update(nights.prices)
    nights.sites.fail("westmetall", fault)
    with nights.travel_after(LAST_DAY):
        message = home.run_cli("fetch", "--series", "lme_zinc_3m", code=1).err
        path = write_prices(
            home.directory / "lme_zinc_3m.csv", nights.prices["lme_zinc_3m"].items()
        )
        home.run_cli(*parse_offered_command(message, FILE=path, ID="lme_zinc_3m"))
    assert home.read_accepted_prices("lme_zinc_3m") == nights.prices["lme_zinc_3m"]


@pytest.mark.parametrize(
    ("series_id", "first_revised_day"),
    [("lme_zinc_3m", date.min), ("lme_zinc_close", date(2024, 8, 2))],
    ids=["westmetall, all history", "sina, ten days"],
)
def test_command_from_rewritten_history_error_revises_prices(
    nights, home, series_id, first_revised_day
):
    revised = scale_prices(nights.prices[series_id], 0.985, first_revised_day)
    nights.sites.prices.update(nights.prices)
    with nights.travel_after(LAST_DAY):
        home.run_cli("fetch", "--series", series_id)
        nights.sites.prices[series_id] = revised
        message = home.run_cli("fetch", "--series", series_id, code=1).err
        home.run_cli(*parse_offered_command(message))
    assert home.read_accepted_prices(series_id) == revised


@pytest.mark.parametrize("series_id", ["lme_zinc_3m", "lme_zinc_close"])
def test_setting_from_oversized_response_error_fetches_prices(nights, home, series_id):
    nights.sites.prices.update(nights.prices)
    home.configure("fetch", max_reply_mb=0.001)
    with nights.travel_after(LAST_DAY):
        message = home.run_cli("fetch", "--series", series_id, code=1).err
        table, key = re.search(r"raise (\w+)\.(\w+) in metalcast.toml", message).groups()
        home.configure(table, **{key: 1})
        home.run_cli("fetch", "--series", series_id)
    assert home.read_accepted_prices(series_id) == nights.prices[series_id]


@pytest.mark.parametrize(
    ("date_text", "wrong_order", "expected_order"),
    [("08/12/2024", "dmy", "mdy"), ("12/08/2024", "mdy", "dmy")],
)
def test_option_from_future_date_error_imports_file(home, date_text, wrong_order, expected_order):
    path = write_file(home.directory / "cobalt.csv", f"date,price\n{date_text},1234.5")
    with travel_to_morning_after(LAST_DAY):
        message = home.run_cli("import", path, "--date-order", wrong_order, code=1).err
        option, orders = re.search(r"in the future.*(--date-order) ([\w|]+)", message).groups()
        assert expected_order in orders.split("|")
        home.run_cli("import", path, option, expected_order)
    assert home.read_accepted_prices("cobalt") == {date(2024, 8, 12): 1234.5}


def test_future_date_error_of_file_source_names_setting(home):
    home.configure("series.cobalt", source="file", path="cobalt.csv", date_order="dmy")
    write_file(home.directory / "cobalt.csv", "date,price\n08/12/2024,1234.5")
    with travel_to_morning_after(LAST_DAY):
        message = home.run_cli("fetch", "--series", "cobalt", code=1).err
        home.configure("series.cobalt", **{re.search(r"`(\w+)` for --date", message)[1]: "mdy"})
        home.run_cli("fetch", "--series", "cobalt")
    assert home.read_accepted_prices("cobalt") == {date(2024, 8, 12): 1234.5}


def test_option_name_in_file_content_is_not_offered_as_setting(home):
    home.configure("series.cobalt", source="file", path="cobalt.csv")
    write_file(home.directory / "cobalt.csv", f"{PLAIN_FILE}\n2024-01-17,5 --sheet")
    message = home.run_cli("fetch", "--series", "cobalt", code=1).err
    assert "'5 --sheet' is not a price" in message
    assert "`sheet`" not in message


@pytest.mark.parametrize("is_terminal", [True, False], ids=["confirmed", "with --yes"])
def test_command_from_too_few_prices_error_removes_series(home, monkeypatch, is_terminal):
    home.enable_only()
    home.load({"cobalt": PRICES})
    message = home.run(code=1).err
    arguments = parse_offered_command(re.search(r"`metalcast series remove.*?`", message)[0])
    stdin = io.StringIO("y\n")
    stdin.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stdin", stdin)
    if not is_terminal:
        arguments.append(re.search(r"--\w+", home.run_cli(*arguments, code=1).err)[0])
    home.run_cli(*arguments)
    assert home.read_view("series", series_id="cobalt") == []
