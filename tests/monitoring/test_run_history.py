"""`bi_runs` and `bi_incidents` after an outage, invalid settings and an interrupted backtest."""

from datetime import date
from unittest.mock import patch

import pytest

from tests.support.homes import HomeDriver
from tests.support.nights import NightlyRunner
from tests.support.price_sites import PriceSites

MONDAY, TUESDAY, WEDNESDAY, THURSDAY = (date(2024, 8, day) for day in (12, 13, 14, 15))


def select_columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.fixture(scope="module")
def history_home(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("history"))
    with PriceSites() as sites:
        nights = NightlyRunner(home, sites)
        nights.run(MONDAY)
        assert home.read_view("incidents") == []
        home.variables["METALCAST_WESTMETALL_URL"] += "/missing"
        nights.run(TUESDAY, code=1)
        nights.run(WEDNESDAY, code=1)
        home.variables |= sites.environment
        home.configure("eemd", trials=3)
        nights.run(THURSDAY, code=1)
        home.configure("eemd", trials=4)
        with nights.travel_after(THURSDAY, "05:00"):
            home.run_cli("run", "--edition", "evening")
    with patch("metalcast.pipeline.runner.run_stages", side_effect=KeyboardInterrupt):
        home.run_cli("backtest", "--from", MONDAY, code=None)
    home.run_cli("backtest", "--from", "2020-01-01", "--to", "2020-02-01", code=1)
    return home


@pytest.fixture(scope="module")
def runs(history_home):
    return sorted(history_home.read_view("runs"), key=lambda row: row["updated_at"])


def test_each_run_records_outcome_and_series_counts(runs):
    assert select_columns(runs, "kind", "outcome", "series_published", "series_failed") == [
        ("live", "succeeded", 1, 0),
        ("live", "failed", 0, 1),
        ("live", "failed", 0, 1),
        ("live", "failed", 0, None),
        ("live", "succeeded", 1, 0),
        ("backtest", "unfinished", None, None),
        ("backtest", "failed", 0, 1),
    ]


def test_successful_run_records_request_times_and_id(history_home, runs):
    requests = select_columns((runs[0], runs[4]), "as_of_date", "edition")
    assert requests == [(MONDAY, "early"), (THURSDAY, "evening")]
    assert str(runs[0]["started_at"]) <= str(runs[0]["ended_at"]) < "2024-08-13 04:35"
    assert runs[4]["run_id"] == history_home.read_next_day_forecast()["run_id"]


def test_failed_run_records_cause(runs):
    assert "eemd.trials" in runs[3]["message"]


def test_incident_lasts_from_first_failure_to_recovery(history_home):
    incidents = history_home.read_view("incidents")
    keys = select_columns(incidents, "series_id", "is_alert", "topic")
    days = [(row["began_at"].day, row["ended_at"].day) for row in incidents]
    days_by_key = dict(zip(keys, days, strict=True))
    assert len(days_by_key) == len(incidents)
    assert days_by_key["lme_zinc", False, "fetch"] == (14, 16)
    assert days_by_key["lme_zinc", True, "failed or stale"] == (14, 16)
    assert days_by_key[None, True, "run failed"] == (16, 16)
