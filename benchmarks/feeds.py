"""The built-in series, real or simulated, served night by night from a loopback server."""

import csv
import os
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.homes import build_clock_variables, get_clock_offset, run_metalcast
from benchmarks.process_cost import ProcessCost
from metalcast import clock
from metalcast.arrays import Floats
from metalcast.domain.calendars import build_calendar
from metalcast.home import open_home_read_only
from metalcast.orchestration.demo import simulate_market, simulate_quotes
from metalcast.settings import SETTINGS_FILE_NAME, load_settings
from metalcast.warehouse.bi.rows import read_view
from tests.support.price_sites import PriceSites

PricesBySeries = dict[str, dict[date, float]]

# The latest sessions are withheld from the first run, and served one per night.
_WITHHELD_SESSIONS = 12
# The real prices end on 2024-01-04, three sessions into a quarter, so December's nights are timed.
# With this date they end before 2023-12-13, which has no 05:00 quote for zinc.
_REAL_AS_OF = date(2023, 12, 21)
# The length of each source's simulated history.
_SESSIONS_BY_SOURCE = {
    "westmetall": 4800,
    "sina": 2500,
    "sge": 2500,
    "sina_quotes": 55,
    "ecb": 4800,
}
_SPEND_SETTINGS = """
[series.ecb_usd]
allowed_lag = 99
[spend]
currency = "EUR"
[exposures.cable]
series = "lme_copper"
quantity = 400
[exposures.steel]
series = "lme_nickel"
quantity = 60
"""


class Feeds:
    """The prices that `sites` serves, and homes that fetch them.

    They are read from `real_data`, which has the layout of METALCAST_REAL_DATA, or else simulated.
    Commands run with their clock on the morning after `as_of`.
    """

    def __init__(self, sites: PriceSites, scratch: Path, real_data: Path | None = None) -> None:
        self._sites = sites
        self._settings = load_settings(scratch)
        self._catalog = self._settings.build_catalog()
        # Earlier in January the nights would be last year's, and a feed's empty year is a fault.
        simulated_as_of = max(clock.get_yesterday(), date(clock.get_now().year, 1, 30))
        self.as_of = _REAL_AS_OF if real_data else simulated_as_of
        sites.now = lambda: clock.get_now() + get_clock_offset(self.as_of)
        self.days = self._list_sessions("lme", date(2008, 1, 1), self.as_of - timedelta(days=2))
        # A quarter's first session retrains, so the timed nights must lie within one quarter.
        while len({(day.month - 1) // 3 for day in self.days[-_WITHHELD_SESSIONS - 3 :]}) > 1:
            self.days.pop()
        self._day_index = len(self.days) - _WITHHELD_SESSIONS - 1
        self._prices = _read_real_prices(real_data) if real_data else self._simulate_prices()
        self.serve()

    @property
    def latest_origin(self) -> date:
        return self.days[self._day_index]

    @property
    def variables(self) -> dict[str, str]:
        return dict(self._sites.environment) | build_clock_variables(self.as_of)

    def configure(self, home: Path, is_first_release: bool = False) -> None:
        """Write default settings with two exposures in euros, no request interval and no staleness.

        The first release supports neither quotes nor exposures.
        """
        series_ids = [
            series.id
            for series in self._catalog.series.values()
            if series.source in ("westmetall", "sina", "sge") or not is_first_release
        ]
        text = "".join(f"[series.{series_id}]\nallowed_lag = 99\n" for series_id in series_ids)
        home.mkdir(parents=True, exist_ok=True)
        (home / SETTINGS_FILE_NAME).write_text(
            f"[fetch]\ninterval = 0\n{text}{'' if is_first_release else _SPEND_SETTINGS}"
        )

    def serve(self, quote_times: tuple[str, ...] = ("0500",)) -> None:
        """Serve every price up to `latest_origin`, and the next session's `quote_times` quotes."""
        origin, next_session = self.days[self._day_index : self._day_index + 2]
        for series_id, prices in self._prices.items():
            last_day = next_session if series_id.endswith(quote_times) else origin
            self._sites.prices[series_id] = {
                day: price for day, price in prices.items() if day <= last_day
            }

    def advance_session(self) -> None:
        self._day_index += 1
        self.serve()

    def list_histories(self) -> list[list[float]]:
        """Return the served prices of each forecast series, oldest first."""
        return [
            list(self._sites.prices[series_id].values())
            for series_id in self._catalog.list_forecast_ids()
        ]

    def get_latest_price(self, series_id: str) -> float:
        return self._prices[series_id][self.latest_origin]

    def run(self, home: Path, *arguments: object, source_root: Path | None = None) -> ProcessCost:
        """Run a command. `source_root` is a directory with another version of the package."""
        variables = self.variables
        if source_root:
            paths = (str(source_root), variables.get("PYTHONPATH"))
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return run_metalcast(home, *arguments, **variables)

    def check_issued(self, home: Path, edition: str) -> None:
        """Exit unless `edition` was issued from `latest_origin`: an idle run would look fast."""
        settings = load_settings(home).model_copy(update={"warehouse_url": None})
        # Read-only, because this process's clock is not shifted.
        with open_home_read_only(settings).warehouse.begin_read() as connection:
            [row] = read_view(connection, "bi_latest", series_id="lme_zinc", horizon=1)
        if (row["origin_date"], row["edition"]) != (self.latest_origin, edition):
            sys.exit(f"The run did not issue the {edition} edition from {self.latest_origin}.")

    def _list_sessions(self, calendar: str, first: date, last: date) -> list[date]:
        rules = self._settings.calendars[calendar]
        sessions: list[date] = build_calendar(rules).list_sessions_between(first, last).tolist()
        return sessions

    def _simulate_prices(self) -> PricesBySeries:
        weekdays = self._list_sessions("weekdays", self.days[0], self.days[-1])
        simulated: dict[str, Floats] = {
            "ecb_usd": simulate_market(len(weekdays), 99, 120, 0.004)[0] / 100
        }
        for seed, series_id in enumerate(self._catalog.list_forecast_ids()):
            series = self._catalog[series_id]
            if series.against_id in simulated:
                simulated[series_id] = simulated[series.against_id] / 4.4
                continue
            fixings, closes = simulate_market(len(weekdays), seed, 2500)
            quotes = simulate_quotes(fixings, closes, seed).values()
            simulated |= {series_id: fixings * 0.99, series.against_id: fixings}
            simulated |= zip(series.late_ids, (closes, *quotes), strict=True)
        prices = {}
        for series_id, values in simulated.items():
            entry = self._catalog.series.get(series_id)
            calendar, source = (entry.calendar, str(entry.source)) if entry else ("weekdays", "ecb")
            sessions = self._list_sessions(calendar, weekdays[0], weekdays[-1])
            rounded = np.round(values, 2 if entry and entry.unit else 4).tolist()
            by_date = dict(zip(weekdays, rounded, strict=True))
            prices[series_id] = {
                day: by_date[day] for day in sessions[-_SESSIONS_BY_SOURCE[source] :]
            }
        return prices


def _read_real_prices(real_data: Path) -> PricesBySeries:
    return {
        path.stem: {
            date.fromisoformat(row["date"]): float(row["price"])
            for row in csv.DictReader(path.read_text().splitlines())
        }
        for subdirectory in ("prices", "quotes", "rates")
        for path in (real_data / subdirectory).glob("*.csv")
    }
