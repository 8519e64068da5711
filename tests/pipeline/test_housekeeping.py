"""What a run deletes after `operation.keep_days`."""

import os
from datetime import date, timedelta

import time_machine

from metalcast import clock
from metalcast.warehouse.schema import tables
from tests.support.homes import make_metal_prices


def test_run_deletes_only_expired_cache_entries_responses_and_logs(home):
    home.load(make_metal_prices())
    home.run_cli("prices", "reject", "lme_zinc", "2023-02-01")
    home.run_cli("backtest", "--from", "2023-05-01", "--to", "2023-05-31")
    home.run()
    old_files = [
        home.directory / "replies/old.txt",
        home.directory / "airflow/logs/dag/run/task.log",
    ]
    new_file = home.directory / "replies/new.txt"
    later_time = clock.get_now() + timedelta(days=40)
    for path in (*old_files, new_file):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    os.utime(new_file, (later_time.timestamp(), later_time.timestamp()))
    expected_views = home.read_forecast_views(), home.read_view("price_revisions")

    def read_predicted_dates():
        with home.opened.warehouse.begin_read() as connection:
            rows = connection.execute(tables.cache.select())
            return {row.dated for row in rows if row.kind.startswith("prediction")}

    dates_before = read_predicted_dates()
    with time_machine.travel(later_time):
        home.run()
    assert (
        read_predicted_dates()
        == {day for day in dates_before if day > date(2024, 1, 1)}
        != dates_before
    )
    assert [path.exists() for path in (*old_files, new_file)] == [False, False, True]
    assert (home.read_forecast_views(), home.read_view("price_revisions")) == expected_views
