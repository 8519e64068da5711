"""Simulated markets in the shape of the real ones, delivered to a home session by session."""

from datetime import date, timedelta
from pathlib import Path

from benchmarks.homes import open_sqlite_home
from metalcast import clock
from metalcast.domain.observations import DeliveryKind
from metalcast.orchestration.demo import simulate_market, simulate_quotes
from metalcast.settings import SETTINGS_FILE_NAME, load_settings
from metalcast.warehouse.stores.deliveries import DeliverySource, read_observations, store_delivery

DEFAULT_SERIES_COUNT = 8
SESSION_COUNT = 4800
# The latest sessions are withheld from the first delivery, and delivered one per night.
_WITHHELD_SESSIONS = 8
_SIGNAL_TIMES = {"3m": "13:00", "close": "19:00", "0500": "05:00", "0900": "09:00"}
_SERIES_TEMPLATE = """
[series.{id}]
calendar = "lme"
allowed_lag = 30
currency = "USD"
unit = "t"
fixing_time = 13:00:00
close = "{id}_close"
against = "{id}_3m"
quotes = ["{id}_0500", "{id}_0900"]
[exposures.{id}]
series = "{id}"
quantity = 100
"""
_SIGNAL_TEMPLATE = """
[series.{id}]
role = "signal"
calendar = "lme"
allowed_lag = 30
fixing_time = {time}:00
"""


class SimulatedMarkets:
    """A home with one exposure per series. The built-in series are disabled, to avoid fetching."""

    def __init__(self, home: Path, series_count: int = DEFAULT_SERIES_COUNT) -> None:
        self.home = home
        self.ids = [f"metal_{number:02}" for number in range(series_count)]
        home.mkdir(parents=True, exist_ok=True)
        (home / SETTINGS_FILE_NAME).unlink(missing_ok=True)
        text = "".join(f"[series.{name}]\nenabled = false\n" for name in load_settings(home).series)
        for name in self.ids:
            text += _SERIES_TEMPLATE.format(id=name)
            text += "".join(
                _SIGNAL_TEMPLATE.format(id=f"{name}_{suffix}", time=time)
                for suffix, time in _SIGNAL_TIMES.items()
            )
        (home / SETTINGS_FILE_NAME).write_text(text)
        calendar = open_sqlite_home(home).get_calendar(self.ids[0])
        last = clock.get_yesterday() - timedelta(days=2)
        self.days: list[date] = calendar.list_sessions_between(date(2000, 1, 1), last).tolist()
        # A quarter's first session retrains, so the timed nights must lie within one quarter.
        while len({(day.month - 1) // 3 for day in self.days[-_WITHHELD_SESSIONS - 2 :]}) > 1:
            self.days.pop()
        self.days = self.days[-SESSION_COUNT:]

    def simulate_prices(self, series_id: str) -> dict[str, list[tuple[date, float]]]:
        """Return the rows of the series and its signals, by id. Quotes start one session later."""
        seed = self.ids.index(series_id)
        fixings, closes = simulate_market(SESSION_COUNT, seed, 2500)
        columns = {"": fixings / 1.01, "_3m": fixings, "_close": closes}
        quotes = {
            f"_{hour:02}00": values
            for hour, values in simulate_quotes(fixings, closes, seed).items()
        }
        return {
            series_id + suffix: list(zip(self.days, values.round(2).tolist(), strict=True))[
                suffix in quotes :
            ]
            for suffix, values in (columns | quotes).items()
        }

    def store_next_delivery(self) -> None:
        """Store the history or, once it is stored, one more session. The run validates them."""
        with open_sqlite_home(self.home).warehouse.begin_write() as connection:
            stored_count = len(read_observations(connection, self.ids[0]))
            new_rows = slice(
                stored_count, max(stored_count + 1, SESSION_COUNT - _WITHHELD_SESSIONS)
            )
            for series_id in self.ids:
                for name, rows in self.simulate_prices(series_id).items():
                    store_delivery(
                        connection,
                        name,
                        rows[new_rows],
                        DeliverySource(DeliveryKind.FETCH, "simulation"),
                    )
