"""The early and morning editions use later quotes, and none from after their cutoff."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
import time_machine

from metalcast.domain.editions import Edition
from metalcast.orchestration import demo
from metalcast.orchestration.demo import (
    add_morning_editions,
    prepare_demo,
)
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import build_nightly_request, parse_nightly_params
from metalcast.pipeline.runner import run_stages
from metalcast.warehouse.bi.rows import read_view
from tests.support.homes import (
    LAST_DAY,
    LEARNED_MODELS,
    HomeDriver,
    add_quotes,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    scale_prices,
    truncate_prices,
)

pytestmark = pytest.mark.integration

ORIGIN_DATE = LAST_DAY - timedelta(days=1)


@pytest.fixture
def run_at(nights):
    """Return a function that runs at `utc` on the morning after `day`. London is at UTC+1."""
    nights.prices = add_quotes(nights.prices)

    def run(day, utc, *arguments, code=0):
        nights.sites.prices.update(nights.prices)
        with nights.travel_after(day, utc):
            return nights.home.run_cli("run", *arguments, code=code)

    nights.day = ORIGIN_DATE
    return run


def get_interval_width(row):
    return row["hi_80"] - row["lo_80"]


def read_editions(home):
    """Return the next-day headline of each edition at `ORIGIN_DATE`, in the order of issue."""
    return home.read_view("vintages", model="headline", origin_date=ORIGIN_DATE, horizon=1)


def test_each_run_issues_latest_edition_with_narrower_interval(nights, run_at, home):
    assert (
        "Early edition, newest price taken 2024-08-15 05:00 London"
        in run_at(ORIGIN_DATE, "04:30").out
    )
    assert "Morning edition" in run_at(ORIGIN_DATE, "08:30").out
    evening, early, morning = editions = read_editions(home)
    assert [row["edition"] for row in editions] == list(Edition)
    assert [row["as_of_date"] for row in editions] == [ORIGIN_DATE, LAST_DAY, LAST_DAY]
    assert morning["newest_price_at"].replace(tzinfo=UTC) == datetime(2024, 8, 15, 8, tzinfo=UTC)
    assert home.read_next_day_forecast()["vintage_id"] == morning["vintage_id"]
    ratio = nights.prices["lme_zinc_0900"][LAST_DAY] / nights.prices["lme_zinc_3m"][ORIGIN_DATE]
    assert morning["forecast"] == pytest.approx(morning["origin_price"] * ratio, rel=1e-3)
    assert get_interval_width(evening) > get_interval_width(early) > get_interval_width(morning)


def test_morning_edition_trains_nothing_and_moves_only_trend_component(nights, run_at, home):
    def read_components():
        rows = home.read_view("components", horizon=1)
        return [row["log_return"] for row in sorted(rows, key=lambda row: row["component"])]

    home.use_models("eemd_lstm")
    nights.prices = add_quotes(make_metal_prices())
    home.configure("fetch", first_year=2023)
    run_at(ORIGIN_DATE, "04:30")
    entry_counts, early_components = home.count_cache_entries(), read_components()
    run_at(ORIGIN_DATE, "08:30")
    assert home.count_cache_entries() == entry_counts
    quote_return = np.log(
        nights.prices["lme_zinc_0900"][LAST_DAY] / nights.prices["lme_zinc_0500"][LAST_DAY]
    )
    assert np.subtract(read_components(), early_components) == pytest.approx([0, 0, quote_return])
    [row] = home.read_view("forecasts", model="eemd_lstm", origin_date=ORIGIN_DATE, horizon=1)
    assert row["origin_price"] * np.exp(sum(read_components())) == pytest.approx(row["forecast"])


def test_rerun_of_evening_edition_leaves_morning_edition_served(run_at, home):
    run_at(ORIGIN_DATE, "08:30")
    morning = read_editions(home)[-1]
    run_at(ORIGIN_DATE, "09:30", "--edition", "evening")
    assert home.read_next_day_forecast()["vintage_id"] == morning["vintage_id"]


def test_each_edition_is_scored_and_last_edition_gives_overall_score(nights, run_at, home):
    run_at(ORIGIN_DATE, "08:30")
    actual = nights.prices["lme_zinc"][LAST_DAY]
    errors = {row["edition"]: abs(row["forecast"] - actual) for row in read_editions(home)}
    run_at(LAST_DAY, "04:30")
    scores = home.read_view("edition_scores", model="headline", kind="live", score_window="all")
    assert {row["edition"]: row["mae"] for row in scores} == pytest.approx(errors)
    overall = home.read_view("scores", model="headline", kind="live")[0]
    assert overall["mae"] == pytest.approx(errors["morning"])


def test_edition_before_its_cutoff_is_refused(run_at):
    assert (
        "cut off at 09:00 on 2024-08-15"
        in run_at(ORIGIN_DATE, "07:59", "--edition", "morning", code=1).err
    )


def test_scheduled_time_selects_edition_of_dag_run():
    with time_machine.travel("2024-08-15T08:05:00+00:00"):
        scheduled = datetime(2024, 8, 15, 4, 30, tzinfo=UTC)
        assert parse_nightly_params("run", {}, scheduled, False).edition == "early"
        assert (
            parse_nightly_params("run", {"as_of": str(ORIGIN_DATE)}, scheduled, False).edition
            == "evening"
        )
        assert build_nightly_request("run").edition == "morning"


def test_held_quote_only_widens_interval_and_rejection_withdraws_edition(nights, run_at, home):
    nights.prices["lme_zinc_0900"] = scale_prices(nights.prices["lme_zinc_0900"], 1.1, LAST_DAY)
    run_at(ORIGIN_DATE, "08:30")
    _, early, morning = read_editions(home)
    assert morning["forecast"] == early["forecast"]
    assert morning["hi_95"] > 1.09 * morning["forecast"]
    assert "lme_zinc_0900 on 2024-08-15 is held" in nights.read_state()["detail"]

    for quote in ("lme_zinc_0900", "lme_zinc_0500"):
        home.run_cli("prices", "reject", quote, LAST_DAY)
    assert home.read_next_day_forecast()["edition"] == "evening"
    run_at(ORIGIN_DATE, "08:40")
    assert (home.read_next_day_forecast()["edition"], nights.read_state()["state"]) == (
        "evening",
        "ok",
    )


def test_failing_quote_feed_keeps_evening_edition_and_alerts_once(
    nights, run_at, home, alert_webhook
):
    days = list_sessions(date(2024, 8, 8), ORIGIN_DATE)
    run_at(days[0] - timedelta(1), "08:30")
    nights.sites.fail("sina_quotes", "500")
    for day in days:
        run_at(day, "08:30")
        assert (
            home.read_next_day_forecast()["origin_date"],
            home.read_next_day_forecast()["edition"],
        ) == (day, "evening")
    assert nights.read_state()["state"] == "ok"
    assert len(alert_webhook.messages) == 1


def test_quote_after_cutoff_leaves_edition_unchanged(tmp_path):
    cutoff, morning = date(2024, 8, 7), date(2024, 8, 8)
    quoted = add_quotes(make_metal_prices(first=date(2024, 3, 1)))
    prices = (
        quoted
        | make_gold_prices()
        | {
            f"gold_spot_{hour}": scale_prices(make_gold_prices()["gold_london"], 1.001)
            for hour in ("0500", "0900")
        }
    )

    def forecast_editions(label, changes):
        home = HomeDriver(tmp_path / label)
        home.load(
            {
                name: scale_prices(rows, 1.01, changes.get(name[-4:], changes.get("", date.max)))
                for name, rows in prices.items()
            }
        )
        home.run("--as-of", cutoff, "--edition", "morning")
        rows = home.read_stable_columns("vintages", origin_date=cutoff)
        return {e: [row | {"actual": None} for row in rows if row["edition"] == e] for e in Edition}

    real = forecast_editions("real", {})
    assert {row["series_id"] for row in real["early"]} == {
        "lme_zinc",
        "gold_london",
        "gold_shanghai",
    }
    assert {row["series_id"] for row in real["morning"]} == {"lme_zinc", "gold_london"}
    day_after = morning + timedelta(1)
    for label, changes, unchanged in [
        ("fixings", {"": morning, "0500": day_after, "0900": day_after}, list(Edition)),
        ("nine", {"0900": morning}, ["evening", "early"]),
        ("five", {"0500": morning, "0900": morning}, ["evening"]),
    ]:
        other = forecast_editions(label, changes)
        assert [edition for edition in Edition if other[edition] == real[edition]] == unchanged


def test_edition_backtests_are_order_independent_and_equal_run(home, reference_home):
    for driver, editions in (
        (home, ["evening", "morning"]),
        (reference_home, ["morning", "evening"]),
    ):
        driver.load(add_quotes(make_metal_prices(first=date(2024, 3, 1))))
        for edition in editions:
            out = driver.run_cli("backtest", "--from", "2024-06-01", "--edition", edition).out
    assert "backtest, morning" in out
    for view in ("forecasts", "scores", "edition_scores"):
        assert home.read_stable_columns(view) == reference_home.read_stable_columns(view)
    evening, morning = home.read_view(
        "edition_scores", model="headline", horizon=1, score_window="all"
    )
    assert morning["mse_ratio"] < 0.6 * evening["mse_ratio"]
    backtest = home.read_stable_columns("forecasts", model="headline", origin_date=ORIGIN_DATE)
    assert "Morning edition" in home.run("--as-of", ORIGIN_DATE, "--edition", "morning").out
    assert home.read_stable_columns("latest", horizon=[1, 5, 21, 63]) == backtest


def test_shanghai_late_move_starts_at_quotes_interpolated_to_its_fixing(home):
    prices = truncate_prices(make_gold_prices(), ORIGIN_DATE)
    london = prices["gold_london"]
    home.load(prices)

    def forecast_log_return():
        home.run("--as-of", ORIGIN_DATE, "--series", "gold_shanghai")
        row = home.read_view(
            "forecasts", series_id="gold_shanghai", model="late_close", origin_date=ORIGIN_DATE
        )[0]
        return np.log(row["forecast"] / row["origin_price"])

    coefficient = forecast_log_return() / np.log(
        prices["gold_spot_close"][ORIGIN_DATE] / london[ORIGIN_DATE]
    )
    early, late = round(london[ORIGIN_DATE] * 0.99, 2), round(london[ORIGIN_DATE] * 0.998, 2)
    home.load({"gold_spot_0500": {ORIGIN_DATE: early}, "gold_spot_0900": {ORIGIN_DATE: late}})
    price_at_fixing = (early + 7 * late) / 8
    expected = coefficient * np.log(prices["gold_spot_close"][ORIGIN_DATE] / price_at_fixing)
    assert forecast_log_return() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("moment", ["2024-08-15T10:00", "2024-08-18T03:00"], ids=["day", "Sunday"])
def test_demo_has_morning_edition_at_any_time(tmp_path, monkeypatch, moment):
    monkeypatch.setattr(
        demo,
        "_SETTINGS",
        f"{demo._SETTINGS}disabled_models = {LEARNED_MODELS}\n[operation]\nworkers = 1\n",
    )
    with time_machine.travel(f"{moment}:00+00:00"):
        home = prepare_demo(tmp_path)
        assert not run_stages(RunContext(home, build_nightly_request("demo", fetch=False))).failures
        add_morning_editions(home)
    with home.warehouse.begin_read() as connection:
        assert read_view(connection, "bi_vintages", model="headline", edition="morning", horizon=2)
