"""The average price over any window of dates, from a headline's paths."""

from datetime import date

import numpy as np

from metalcast.errors import MetalcastError
from metalcast.forecasting.averages import Average, compute_window_average
from metalcast.home import Home
from metalcast.spend.market_snapshot import MarketSnapshot
from metalcast.warehouse.stores.headlines import read_latest_headline


def compute_average_price(
    home: Home,
    series_id: str,
    first_day: date,
    last_day: date,
    threshold: float | None,
    as_of: date | None = None,
) -> tuple[Average, date]:
    """Return the average from `first_day` to `last_day`, and the date of the latest price used.

    The average has the probability of exceeding `threshold`, if that is given. With `as_of`, it
    comes from the headline that was known on that day.
    """
    if first_day > last_day:
        raise MetalcastError(f"The window would start on {first_day}, after its end on {last_day}.")
    calendar = home.get_calendar(series_id)
    with home.warehouse.begin_read() as connection:
        snapshot = MarketSnapshot(connection, home, as_of or date.max)
        headline = read_latest_headline(connection, series_id, as_of=as_of)
        if as_of and not headline:
            raise make_no_forecast_error(series_id, as_of)
        simulation = snapshot.build_simulation(headline) if headline else None
        if headline and not simulation:
            raise MetalcastError(
                f"{series_id} has lost the history behind its forecast. Import it again."
            )
        fixings = snapshot.build_fixings(series_id, headline)
    if not fixings:
        raise MetalcastError(
            f"{series_id} has no prices. Run `metalcast run` or "
            f"`metalcast import PATH --series {series_id}` first."
        )
    sessions = calendar.list_sessions_between(first_day, last_day)
    first_known, last_known = fixings.dates[0], (simulation or fixings).dates[-1]
    if len(sessions) and (sessions[0] < first_known or sessions[-1] > last_known):
        raise MetalcastError(
            f"{series_id} is known from {first_known} to {last_known}. "
            + ("Choose a window within that." if simulation else "`metalcast run` adds a forecast.")
        )
    span = np.datetime64(first_day), np.datetime64(last_day)
    is_past = not simulation or span[1] < simulation.dates[0]
    average = compute_window_average(fixings, None if is_past else simulation, span, threshold)
    if average is None:
        raise MetalcastError(
            f"{series_id} has no accepted price from {first_day} to {last_day}. `metalcast fetch` "
            "requests the missing prices again, and "
            f"`metalcast import PATH --series {series_id}` reads them from a file."
            if len(sessions)
            else f"{series_id} has no session from {first_day} to {last_day}. Widen the window."
        )
    return average, fixings.dates[-1].item()


def make_no_forecast_error(series_id: str, day: date) -> MetalcastError:
    return MetalcastError(
        f"{series_id} has no forecast from {day} or before. "
        f"`metalcast run --no-fetch --as-of {day}` makes one."
    )
