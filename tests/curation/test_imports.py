import json
from datetime import date, timedelta

import pytest

from metalcast import clock
from metalcast.sources.files.reader import ReadOptions, read_price_file
from tests.support.homes import HomeDriver, list_sessions, make_metal_prices, write_prices

ZINC = make_metal_prices()["lme_zinc"]
ROWS = list(ZINC.items())
COBALT_OPTIONS = ("--series", "cobalt", "--currency", "EUR", "--unit", "kg", "--calendar", "london")


@pytest.fixture
def short_file(tmp_path):
    return write_prices(tmp_path / "Cobalt prices (1).csv", ROWS[-3:])


def test_file_name_that_is_no_series_id_needs_series_option(home, short_file):
    assert "--series" in home.run_cli("import", short_file, code=1).err


def test_dry_run_stores_nothing(any_home, short_file):
    output = any_home.run_cli("import", short_file, *COBALT_OPTIONS, "--dry-run").out
    assert "3 rows from column 'price'" in output
    assert any_home.read_view("series", series_id="cobalt") == any_home.read_view("prices") == []


def test_new_id_becomes_forecast_series(any_home, tmp_path):
    arguments = ("import", write_prices(tmp_path / "prices.csv", ROWS), *COBALT_OPTIONS)
    any_home.run_cli(*arguments)
    any_home.run()
    assert any_home.read_view("series", series_id="cobalt")[0]["currency"] == "EUR"
    target_dates = {row["target_date"] for row in any_home.read_view("latest")}
    assert date(2024, 8, 27) in target_dates
    assert date(2024, 8, 26) not in target_dates  # A London holiday.
    assert "Stored 0 new" in any_home.run_cli(*arguments).out
    assert "already has the unit" in any_home.run_cli(*arguments, "--unit", "t", code=1).err


def test_where_and_stamps_options_combine(home, tmp_path):
    days = ROWS[-3:]
    lines = [
        f"{day - timedelta(days=1)} 23:00,{symbol},{price * factor}"
        for day, price in days
        for symbol, factor in (("Zinc", 1), ("Tin", 10))
    ]
    file = tmp_path / "lme_zinc.csv"
    file.write_text("\n".join(["time,symbol,close", *lines]))
    assert "--where" in home.run_cli("import", file, "--stamps", "next-day", code=1).err
    assert "--stamps" in home.run_cli("import", file, "--where", "symbol=zinc", code=1).err
    home.run_cli("import", file, "--where", "symbol=zinc", "--stamps", "next-day")
    assert home.read_accepted_prices() == dict(days)


def test_duplicate_and_negative_prices_are_held_and_rest_imported(any_home, tmp_path):
    (duplicate_day, price), (negative_day, _) = ROWS[100], ROWS[200]
    rows = [*(ZINC | {negative_day: -5}).items(), (duplicate_day, price + 5), ROWS[7]]
    out = any_home.run_cli("import", write_prices(tmp_path / "lme_zinc.csv", rows)).out
    assert out.count(f"Held: lme_zinc {duplicate_day}") == 2
    assert f"Held: lme_zinc {negative_day} -5: not a finite price" in out
    assert len(any_home.read_view("prices")) == len(ROWS) - 2
    failed = {
        row["expectation"]: row["rows_failed"]
        for row in any_home.read_view("validations", success=False)
    }
    assert failed == {"input: dates are unique": 2, "input: prices are finite and positive": 1}

    assert "--price" in any_home.run_cli("prices", "accept", "lme_zinc", duplicate_day, code=1).err
    assert (
        "above zero" in any_home.run_cli("prices", "accept", "lme_zinc", negative_day, code=1).err
    )
    any_home.run_cli("prices", "accept", "lme_zinc", duplicate_day, "--price", price)
    assert any_home.read_view("prices", price_date=duplicate_day)[0]["price"] == price
    assert str(negative_day) in any_home.run_cli("prices", "held").out


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(day, round(price * 1.004, 2)) for day, price in ROWS[-30:]], "on 30 of 30 shared dates"),
        (
            [
                (day, ROWS[-1][1] / 2204.6)
                for day in list_sessions(date(2024, 8, 16), date(2024, 8, 30))
            ],
            "times the stored",
        ),
        ([(ROWS[-1][0], ROWS[-1][1] * 10)], "10 times the stored"),
        ([(clock.get_yesterday() + timedelta(days=40), 2500)], "in the future"),
    ],
    ids=["3-month for cash", "per pound, no overlap", "one row", "future"],
)
def test_rejected_file_stores_nothing_from_directory(home, rows, message):
    home.load({"lme_zinc": ZINC})
    before = home.read_view("price_revisions")
    assert message in home.load({"antimony": ZINC, "lme_zinc": dict(rows)}, code=1).err
    assert home.read_view("price_revisions") == before
    assert home.read_view("series", series_id="antimony") == []


def test_revise_replaces_stored_prices(home):
    home.load({"lme_zinc": ZINC})
    doubled = {day: 2 * price for day, price in ROWS}
    home.load({"lme_zinc": doubled}, "--revise")
    assert {row["price_date"]: row["price"] for row in home.read_view("prices")} == doubled
    assert len(home.read_view("price_revisions")) == 2 * len(ROWS)


def test_disruption_applies_to_signals(home):
    day = ROWS[-2][0]
    home.configure("series.lme_zinc", disruptions=[str(day)])
    home.load(make_metal_prices())
    home.run()
    assert {row["series_id"] for row in home.read_view("quarantine", price_date=day)} == set(
        make_metal_prices()
    )
    assert home.read_view("vintages", origin_date=day) == []
    assert {row["actual"] for row in home.read_view("vintages", target_date=day)} == {None}
    assert "disruption" in home.run_cli("prices", "accept", "lme_zinc", day, code=1).err


def test_every_real_file_row_is_accepted_or_quarantined(tmp_path, real_data):
    directory = real_data / "user-files"
    for name, expected in json.loads((directory / "expected.json").read_text()).items():
        if expected["outcome"] != "refuse":
            home, column = HomeDriver(tmp_path / name), expected["price_column"]
            command = ("import", directory / name, "--series", "x", "--price-column", column)
            if name == "sge_benchmark_gbk.csv":  # It has Sundays and no Fridays.
                assert "dated a day early" in home.run_cli(*command, code=1).err
                continue
            home.run_cli(*command)
            stored = {
                (r["price_date"], r["price"])
                for r in home.read_view("prices") + home.read_view("quarantine")
            }
            assert stored == set(read_price_file(directory / name, ReadOptions(column)).rows), name
            assert len(home.read_view("quarantine", needs_review=True)) < 0.005 * len(stored), name
