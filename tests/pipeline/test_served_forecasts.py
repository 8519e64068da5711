"""What BI shows depends on the settings and the prices, not on the order of commands."""

import random
from datetime import date, timedelta
from operator import itemgetter

import pytest
import time_machine

from metalcast.pipeline.stages import publish
from metalcast.warehouse.schema import tables
from tests.support.homes import (
    LAST_DAY,
    HomeDriver,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    scale_prices,
    truncate_prices,
    write_prices,
)
from tests.support.nights import NightlyRunner
from tests.support.price_sites import PriceSites

PREVIOUS_DAY = LAST_DAY - timedelta(days=1)


def test_rejected_origin_price_withdraws_forecast_and_scores_immediately(nights, home):
    days = list_sessions(date(2024, 8, 13))
    for day in days:
        nights.run(day)
    expected = home.read_stable_columns("latest"), home.read_stable_columns("scores")
    for day in days[:0:-1]:
        home.run_cli("prices", "reject", "lme_zinc", day)
    assert home.read_next_day_forecast()["origin_date"] == days[0]
    assert len(home.read_view("latest")) == 63
    for view in ("forecasts", "weights", "monthly", "monthly_vintages"):
        assert home.read_view(view, origin_date=days[1:]) == []
    assert {row["origin_date"] for row in home.read_view("vintages", is_withdrawn=True)} == set(
        days[1:]
    )
    assert home.read_view("scores", kind="live") == []
    assert nights.read_state()["state"] == "stale"
    for _ in days[1:]:
        home.run_cli("prices", "undo", "lme_zinc")
    assert (home.read_stable_columns("latest"), home.read_stable_columns("scores")) == expected


def test_rejected_close_marks_forecast_outdated_until_next_run(nights, home):
    nights.run()
    home.run_cli("prices", "reject", "lme_zinc_close", LAST_DAY)
    assert "prices have changed" in nights.read_state()["detail"]
    nights.run()
    assert "No late move" in nights.read_state()["detail"]
    home.run_cli("prices", "undo", "lme_zinc_close")
    nights.run()
    assert nights.read_state()["state"] == "ok"


@pytest.mark.parametrize("change", ["price", "close", "settings"])
def test_slow_run_does_not_overwrite_later_run(nights, home, monkeypatch, change):
    build, later_rows = publish._build_pending, []

    def build_then_run_again(plan):
        built = build(plan)
        monkeypatch.undo()
        if change == "settings":
            home.configure("forecast", paths=300)
        else:
            name = "lme_zinc" if change == "price" else "lme_zinc_close"
            home.run_cli("prices", "correct", name, LAST_DAY, nights.prices[name][LAST_DAY] + 9)
        home.run()
        later_rows.extend(home.read_view("latest"))
        return built

    monkeypatch.setattr(publish, "_build_pending", build_then_run_again)
    nights.run(code=int(change == "settings"))
    assert home.read_view("latest") == later_rows != []
    assert nights.read_state()["state"] == "ok"


def test_backtest_leaves_latest_forecast_unchanged(nights, home):
    nights.run(PREVIOUS_DAY)
    nights.sites.prices.update(nights.prices)
    expected = home.read_stable_columns("latest", horizon=[5, 63])
    with nights.travel_after(LAST_DAY):
        home.run_cli("fetch")
        home.run_cli("backtest", "--from", "2024-08-01")
    assert home.read_stable_columns("latest", horizon=[5, 63]) == expected
    assert len(home.read_view("latest")) == 63


def test_run_after_run_as_of_today_applies_correction(home):
    prices = make_metal_prices(first=date(2024, 4, 1))
    home.load(prices)
    with time_machine.travel(f"{LAST_DAY}T21:00:00+00:00"):
        home.run("--as-of", LAST_DAY)
        previous = home.read_next_day_forecast()
        home.run_cli(
            "prices", "correct", "lme_zinc_close", LAST_DAY, prices["lme_zinc_close"][LAST_DAY] + 9
        )
        home.run()
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert home.read_next_day_forecast()["forecast"] > previous["forecast"] + 4


def test_disabled_series_leaves_current_views(home):
    home.load(
        make_metal_prices(first=date(2024, 4, 1))
        | make_metal_prices("lme_tin", first=date(2024, 4, 1))
    )
    home.run()
    home.configure("series.lme_tin", enabled=False)
    assert "lme_tin" not in home.run().out
    assert (
        home.read_view("latest", series_id="lme_tin")
        == home.read_view("monthly", series_id="lme_tin")
        == []
    )
    assert home.read_view("forecasts", series_id="lme_tin")


def test_calendar_change_ten_months_ahead_updates_monthly_forecast(nights, home):
    def count_june_sessions():
        nights.run()
        return home.read_view("monthly", month=date(2025, 6, 1))[0]["sessions_total"]

    session_count = count_june_sessions()
    home.configure("calendars.lme", closed=["2025-06-10"])
    assert count_june_sessions() == session_count - 1


def test_disruption_of_one_series_quarantines_no_other_series(home):
    home.configure("series.gold_shanghai", disruptions=[str(LAST_DAY)])
    home.load(make_gold_prices())
    assert {row["series_id"] for row in home.read_view("quarantine")} == {"gold_shanghai"}


def test_removing_source_from_settings_clears_its_fault(nights, home, alert_webhook):
    nights.sites.fail("sina", "500")
    nights.run(PREVIOUS_DAY)
    home.configure("series.own_close", role="signal", source="file", path="missing.csv")
    home.configure("series.lme_zinc", close="own_close")
    nights.run()
    assert "sina" not in nights.read_state()["detail"]
    assert "no file matches" in alert_webhook.messages[-1]


def test_home_without_settings_reads_shared_warehouse_and_writes_nothing(tmp_path, postgres):
    home, unconfigured_home = (
        HomeDriver(tmp_path / "home", postgres.create_database()),
        HomeDriver(tmp_path / "laptop"),
    )
    home.enable_only("lme_zinc")
    home.configure("series.cobalt", name="Cobalt")
    home.load({"cobalt": make_metal_prices(first=date(2024, 4, 1))["lme_zinc"]})
    home.run()
    unconfigured_home.url, warehouse = home.url, home.opened.warehouse
    (unconfigured_home.directory / "metalcast.toml").unlink()

    def read_all_tables():
        with warehouse.begin_read() as connection:
            return [
                connection.execute(table.select()).all() for table in tables.metadata.sorted_tables
            ]

    expected = read_all_tables()
    assert "cobalt" in unconfigured_home.run_cli("export", "latest", "--series", "cobalt").out
    for command in ("show --model late_close", "report", "prices held", "series list"):
        unconfigured_home.run_cli(*command.split())
    assert (
        "reset its series for everyone" in unconfigured_home.load(make_metal_prices(), code=1).err
    )
    assert read_all_tables() == expected


@pytest.mark.parametrize("seed", range(4))
def test_run_after_random_commands_serves_same_forecasts_as_new_home(home, reference_home, seed):
    rng, days = random.Random(seed), list_sessions(date(2024, 7, 25))
    with PriceSites() as sites:
        nights, day_index = NightlyRunner(home, sites), 3
        nights.run(days[day_index])
        for _ in range(22):
            day_index = min(day_index + rng.choice([0, 0, 1, 2]), len(days) - 1)
            name = rng.choice(["lme_zinc", "lme_zinc", "lme_zinc_3m", "lme_zinc_close"])
            day = days[day_index - rng.choice([0, 0, 1, 3])]
            nearby_price = round(nights.prices[name][day] * rng.uniform(0.99, 1.01), 2)
            if rng.random() < 0.2:
                nights.prices[name] = scale_prices(
                    nights.prices[name], rng.choice([1.002, 10]), day, day
                )
            sites.prices.update(truncate_prices(nights.prices, days[day_index]))
            file = write_prices(home.directory / f"{name}.csv", [(day, nearby_price)])
            command = rng.choice(
                [
                    ["run"],
                    ["run", "--no-fetch"],
                    ["run", "--no-fetch", "--as-of", day],
                    ["fetch"],
                    ["backtest", "--from", day],
                    ["import", file],
                    ["prices", "reject", name, day],
                    ["prices", "correct", name, day, nearby_price],
                    ["prices", "undo", name, "--batch", rng.randint(2, 5)],
                ]
            )
            with nights.travel_after(days[day_index]):
                home.run_cli(*command, code=None)
    # Held prices widen the intervals, and the new home gets only the accepted ones.
    with nights.travel_after(LAST_DAY):
        while held_rows := home.read_view("quarantine", needs_review=True):
            name, day, price = itemgetter("series_id", "price_date", "price")(held_rows[0])
            home.run_cli("prices", "reject", name, day, "--price", price)
    reference_home.load({name: home.read_accepted_prices(name) for name in nights.prices})
    served = []
    for driver in (home, reference_home):
        with nights.travel_after(LAST_DAY):
            driver.run()
        months = [
            row for row in driver.read_stable_columns("monthly") if row["month"] >= date(2024, 8, 1)
        ]
        served.append(
            [row | {"as_of_date": None} for row in driver.read_stable_columns("latest") + months]
        )
    assert served[0] == served[1] != []
