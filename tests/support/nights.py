"""Nightly runs of a home, against loopback price sites."""

from datetime import date, timedelta

import time_machine

from metalcast.warehouse.bi.rows import read_status
from tests.support.homes import LAST_DAY, make_metal_prices, truncate_prices

FIRST_DAY = date(2024, 3, 1)


class NightlyRunner:
    """Runs a home of one metal against loopback sites that serve prices up to the run's date."""

    def __init__(self, home, sites):
        self.home, self.sites, self.prices = home, sites, make_metal_prices(first=FIRST_DAY)
        home.variables |= sites.environment
        home.enable_only("lme_zinc")
        home.configure("fetch", first_year=FIRST_DAY.year, attempts=1)

    def run(self, day=LAST_DAY, *arguments, code=0):
        self.day = day
        self.sites.prices.update(truncate_prices(self.prices, day))
        with self.travel_after(day):
            return self.home.run_cli("run", *arguments, code=code)

    def travel_after(self, day, utc="04:30"):
        return time_machine.travel(f"{day + timedelta(days=1)}T{utc}:00+00:00")

    def read_state(self, series_id="lme_zinc"):
        """Return the `bi_status` row as of the last run, not as of the database's clock."""
        with self.home.opened.warehouse.begin_read() as connection:
            return read_status(connection, self.day + timedelta(days=1))[series_id]
