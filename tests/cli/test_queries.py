import csv
import io
from datetime import date, timedelta
from pathlib import Path

import pytest

from metalcast import clock
from metalcast.orchestration.demo import prepare_demo
from metalcast.warehouse.bi.views import VIEWS
from tests.support.homes import HomeDriver, list_sessions, make_metal_prices

INJECTION_NAME = "=1+1 <script>window.hacked=1</script>[bold]"


@pytest.fixture(scope="module")
def populated_home(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("populated"))
    home.configure("series.lme_zinc", name=INJECTION_NAME, unit="<img src=x onerror=hacked=1>")
    prices = (
        make_metal_prices()
        | make_metal_prices("lme_tin", first=date(2024, 8, 1))
        | make_metal_prices("lme_lead", seed=2)
    )
    home.configure("series.lme_zinc.budgets", **{"2024": prices["lme_zinc"][date(2024, 8, 15)]})
    prices["lme_zinc"][date(2024, 3, 5)] *= 10
    home.load(prices)
    home.run(code=1)
    return home


def export_rows(home, *arguments):
    return list(csv.DictReader(io.StringIO(home.run_cli("export", *arguments).out)))


@pytest.mark.parametrize("name", [view.removeprefix("bi_") for view in VIEWS])
def test_export_writes_every_row_of_view(populated_home, name):
    assert len(export_rows(populated_home, name)) == len(populated_home.read_view(name))


def test_export_filters_and_keeps_full_precision(populated_home):
    rows = export_rows(populated_home, "forecasts", "--series", "lme_zinc", "--model", "headline")
    stored = populated_home.read_view("forecasts", series_id="lme_zinc", model="headline")
    assert [float(row["forecast"]) for row in rows] == [row["forecast"] for row in stored]


def test_export_escapes_formula_in_series_name(populated_home):
    assert (
        export_rows(populated_home, "series", "--series", "lme_zinc")[0]["name"]
        == f"'{INJECTION_NAME}"
    )


def test_commands_on_empty_home_report_missing_prices(home):
    assert "No forecasts yet" in home.run_cli("show").out
    assert "No prices yet" in Path(home.run_cli("report").out.strip()).read_text()
    assert "metalcast import" in home.run(code=1).err
    assert "no prices yet" in home.run_cli("status", code=1).out


def test_show_has_forecasts_months_leaderboard_and_status(populated_home):
    out = populated_home.run_cli("show", "--series", "lme_zinc").out
    for expected in ("2024-08-16", "Odds above", "late_close", "stale"):
        assert expected in out


@pytest.mark.parametrize("month", ["2024-07", "2024-08", "2024-12", "2025-08"])
def test_monthly_average_equals_bi_monthly(populated_home, month):
    [row] = populated_home.read_view(
        "monthly", series_id="lme_zinc", month=date.fromisoformat(f"{month}-01")
    )
    out = populated_home.run_cli("average", "lme_zinc", "--month", month).out
    assert f"{row['forecast']:,.2f}" in out
    assert f"{row['lo_95']:,.2f} to {row['hi_95']:,.2f}" in out
    assert f"{row['sessions_fixed']} of {row['sessions_total']}" in out
    assert row["budget_price"] is None or f"{row['p_above_budget']:.1%}" in out


def test_window_average_combines_fixed_prices_and_headline(populated_home):
    fixed = [row["price"] for row in populated_home.read_view("prices", series_id="lme_zinc")[-2:]]
    forecasts = [
        row["forecast"] for row in populated_home.read_view("latest", series_id="lme_zinc")[:2]
    ]
    window = ("--from", "2024-08-14", "--to", "2024-08-19", "--above", "1")
    out = populated_home.run_cli("average", "lme_zinc", *window).out
    assert f"{sum(fixed + forecasts) / 4:,.2f}" in out
    assert "100.0%" in out


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("export nothing", 2, "Choose from series, "),
        ("export prices --model ridge", 2, "has no models"),
        ("export scores --model oracle", 1, "no model 'oracle'"),
        ("show --series lead", 1, "Known series"),
        ("run --as-of 15.08.2024", 2, "Write it like"),
        ("run --as-of 2199-01-01", 1, "in the future"),
        ("run --series lme_zinc_3m", 1, "is a signal"),
        ("run --no-fetch --series lme_copper", 1, "has 0 accepted prices"),
        ("backtest --from 2024-02-01 --to 2024-01-01", 1, "after its end"),
        ("backtest --from 2025-02-01 --series lme_zinc", 1, "has no origin from"),
        ("backtest --from 2024-02-01 --model svr", 1, "no enabled model 'svr'"),
        ("average lme_zinc", 2, "either --month"),
        ("average lme_zinc --month 2024-13", 2, "not a month"),
        ("average lme_zinc --month 2026-09", 1, "is known from"),
        ("average lme_zinc --from 2024-08-17 --to 2024-08-18", 1, "no session"),
        ("import /no/such/file.csv", 1, "There is no file"),
        ("report --output /no/such/directory/r.html", 1, "/no/such/directory"),
        ("prices accept lme_zinc 2024-08-17", 1, "No price is stored"),
        ("warehouse grant bi", 1, "SQLite has no roles"),
        ("warehouse copy mysql://u:secret@h/db", 1, "not a PostgreSQL one"),
        ("show --demo", 1, "metalcast demo"),
    ],
)
def test_invalid_argument_exits_with_cause_and_remedy(populated_home, command, code, message):
    error = populated_home.run_cli(*command.split(), code=code).err
    assert message in error
    assert "secret" not in error


@pytest.mark.parametrize(
    ("sessions_behind", "state", "code"), [(0, "ok", 0), (1, "waiting", 0), (2, "stale", 1)]
)
def test_status_counts_sessions_by_database_clock(any_home, sessions_behind, state, code):
    today = clock.get_now().date()
    days = list_sessions(today - timedelta(days=200), today - timedelta(days=1))
    any_home.load(make_metal_prices(first=days[0], last=days[-1 - sessions_behind]))
    any_home.run()
    status = any_home.read_status("lme_zinc")
    assert (status["sessions_behind"], status["state"]) == (sessions_behind, state)
    assert state in any_home.run_cli("status", code=code).out


def test_simulated_prices_are_marked_and_never_mix_with_real_ones(home, postgres):
    home.url = postgres.create_database()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("METALCAST_WAREHOUSE_URL", home.url)
        demo = prepare_demo(home.directory / "demo")
    assert {series.source for series in demo.catalog.series.values()} == {None}
    assert "SIMULATED" in home.run_cli("show", "--demo").out
    assert {row["is_simulated"] for row in export_rows(home, "price_revisions", "--demo")} == {
        "true"
    }
    assert home.read_view("price_revisions") == []

    home.directory /= "demo"
    assert "never mix" in home.load(make_metal_prices(), code=1).err
    assert "simulated" in home.run_cli("warehouse", "copy", home.url, code=1).err
    home.url = None
    (home.directory / "metalcast.toml").unlink()
    assert "never mix" in home.run(code=1).err
