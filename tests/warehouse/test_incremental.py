"""The manual's incremental load gives the same rows as a full load."""

import re
from datetime import date, timedelta
from pathlib import Path

import pytest
import time_machine
from sqlalchemy import text

from metalcast.domain.faults import FaultKind
from metalcast.models.registry import MODELS
from metalcast.warehouse.bi.views import VIEWS
from metalcast.warehouse.stores.state import set_fault
from tests.support.homes import add_quotes, make_metal_prices, scale_prices, truncate_prices
from tests.warehouse.test_model_metadata import ComponentModelStub

MANUAL = (Path(__file__).parents[2] / "docs" / "incremental-loads.md").read_text("utf-8")
KEYS = {
    view: tuple(key.split(", "))
    for views, key in re.findall(r"(?m)^\| (`bi_.*`) \| (.*) \|$", MANUAL)
    for view in re.findall(r"\w+", views)
}
RECIPE = {}
exec(re.search(r"(?s)```python\n(.*?)```", MANUAL)[1], RECIPE)
THURSDAY, FRIDAY, MONDAY, TUESDAY = (
    date(2024, 6, 27) + timedelta(offset) for offset in (0, 1, 4, 5)
)


class IncrementalCopy:
    def __init__(self, home):
        self.warehouse = home.opened.warehouse
        self.copies = {view: {} for view in KEYS}
        self.updated_views = set()

    def refresh(self):
        """Load each view, check it against a full read, and return the changed keys by view."""
        changed_keys = {}
        with self.warehouse.begin_read() as connection:
            for view, key in KEYS.items():
                copy, before = self.copies[view], dict(self.copies[view])
                RECIPE["refresh_copy"](connection, view, key, copy)
                rows = connection.execute(text(f"SELECT * FROM {view}")).all()
                assert len(copy) == len(rows), view
                assert {tuple(row.values()) for row in copy.values()} == set(map(tuple, rows)), view
                if keys := {
                    row_key
                    for row_key in before | copy
                    if before.get(row_key) is not copy.get(row_key)
                }:
                    changed_keys[view] = keys
                    self.updated_views |= {view} if before else set()
        return changed_keys


@pytest.fixture
def clock():
    """Start ahead of the database clock, whose midnight stamp would hide changes of state."""
    with time_machine.travel(timedelta(days=2)) as clock_control:
        yield clock_control


def test_manual_lists_key_of_every_view():
    assert {name: view.key for name, view in VIEWS.items()} == KEYS


def test_incremental_load_equals_full_load_after_every_kind_of_change(any_home, clock, monkeypatch):
    monkeypatch.setitem(MODELS, "eemd_lstm", ComponentModelStub)
    home, prices = any_home, add_quotes(make_metal_prices(first=date(2024, 2, 1)))
    del prices["lme_zinc_0500"]
    zinc = prices["lme_zinc"]
    home.use_models("eemd_lstm")
    home.configure("forecast", backtest_origins=25)
    home.configure("series.lme_zinc.budgets", **{"2024": 2500})
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    replica = IncrementalCopy(home)

    def run_and_refresh(*command):
        home.run_cli(*command)
        return replica.refresh()

    def run_night(day):
        clock.move_to(f"{day + timedelta(1)}T08:30:00+00:00")
        quotes = {"lme_zinc_0900": prices["lme_zinc_0900"]}
        home.load(truncate_prices(prices, day) | truncate_prices(quotes, day + timedelta(1)))
        replica.refresh()
        return run_and_refresh("run", "--no-fetch")

    clock.move_to(f"{FRIDAY}T08:00:00+00:00")
    home.load({"cobalt": truncate_prices(prices, THURSDAY)["lme_zinc_3m"]})
    run_night(THURSDAY)
    assert run_and_refresh("run", "--no-fetch").keys() == {"bi_runs"}
    run_night(MONDAY)

    changed_keys = run_and_refresh(
        "prices", "correct", "lme_zinc", "2024-06-12", zinc[date(2024, 6, 12)] + 1
    )
    assert changed_keys["bi_prices"] == {("lme_zinc", to_stored_date(home, date(2024, 6, 12)))}
    assert len(changed_keys["bi_forecasts"]) < len(replica.copies["bi_forecasts"]) / 10
    run_and_refresh("run", "--no-fetch")
    for series_id, day in [("lme_zinc", MONDAY), ("lme_zinc_0900", TUESDAY)]:
        assert "bi_latest" in run_and_refresh("prices", "reject", series_id, day)
        run_and_refresh("prices", "undo", series_id)
    for day in ("2024-02-01", "2024-05-31"):
        home.run_cli("prices", "reject", "lme_zinc", day)
    prices["lme_zinc"] = scale_prices(zinc, 10, TUESDAY)
    run_night(TUESDAY)
    run_and_refresh("prices", "correct", "lme_zinc", TUESDAY, zinc[TUESDAY])
    run_and_refresh(
        "backtest", "--from", "2024-06-24", "--series", "lme_zinc", "--edition", "morning"
    )

    home.use_models()
    home.configure("exposures.sheet", quantity=12)
    home.configure("series.lme_zinc.budgets", **{"2024": 2400})
    home.configure("series.lme_zinc", name="Zinc", disruptions=["2024-06-05"])
    for is_enabled in (False, True):
        home.configure("series.cobalt", enabled=is_enabled)
        assert "bi_monthly" in run_and_refresh("run", "--no-fetch")
        home.configure("series.lme_zinc", disruptions=[])
    del home.settings["series.cobalt"]
    home.configure("eemd")
    assert "bi_vintages" in run_and_refresh("series", "remove", "cobalt", "--yes")
    assert replica.updated_views == set(VIEWS)


def to_stored_date(home, day):
    return day if home.url else str(day)


def test_late_commit_or_non_monotonic_clock_loses_no_change(any_home):
    replica = IncrementalCopy(any_home)
    for number, timestamp in enumerate(
        ["2040-01-01T12:00", "2040-01-01T12:00", "2030-01-01T12:00"]
    ):
        with (
            time_machine.travel(timestamp, tick=False),
            replica.warehouse.begin_write() as connection,
        ):
            set_fault(connection, "lme_zinc", FaultKind.FETCH, f"Failure {number}.")
            replica.refresh()
        assert "bi_incidents" in replica.refresh()
        assert replica.copies["bi_status"]["lme_zinc",]["detail"] == f"Failure {number}."
