"""Decide which past years need not be requested from a feed again."""

from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection

from metalcast import clock
from metalcast.arrays import Dates, is_member, to_dates
from metalcast.domain.catalog import Series
from metalcast.forecasting.sessions import find_skipped_sessions
from metalcast.home import Home
from metalcast.warehouse.stores.deliveries import read_requested_periods

_MAX_REQUESTS_FOR_SKIPPED_SESSIONS = 4
_MAX_CONSECUTIVE_GAP_REQUESTS = 31
_RETRY_INTERVAL = timedelta(days=7)


def find_complete_years(
    connection: Connection, home: Home, series: Series, fetched_dates: Dates
) -> set[str]:
    """Return the years with no missing session, or whose retries are exhausted or not yet due."""
    calendar, disruptions = home.get_calendar(series.id), home.catalog.get_disruptions(series.id)
    covered_dates, today = (
        np.sort(np.append(fetched_dates, to_dates(disruptions))),
        clock.get_now().date(),
    )
    skipped_sessions = (
        find_skipped_sessions(calendar, covered_dates, ()) if len(covered_dates) else covered_dates
    )
    complete_years = set()
    for period, request_count, last_request_date in read_requested_periods(
        connection, series.id, get_feed_key(series)
    ):
        year = int(period)
        sessions = calendar.list_sessions_between(date(year, 1, 1), date(year, 12, 31))
        missing = sessions[~is_member(sessions, covered_dates)]
        # Sessions before the feed's first price are no gap. They are requested again after 1, 4,
        # 9, ... weeks, in case an outage looked like a late start.
        is_before_start = (
            missing < fetched_dates.min() if len(fetched_dates) else np.full(len(missing), False)
        )
        if (
            is_before_start.any()
            and today >= last_request_date + _RETRY_INTERVAL * request_count**2
        ):
            continue
        missing = missing[~is_before_start]
        has_gap = not is_member(missing, skipped_sessions).all()
        max_request_count = (
            _MAX_CONSECUTIVE_GAP_REQUESTS if has_gap else _MAX_REQUESTS_FOR_SKIPPED_SESSIONS
        )
        is_retry_due = has_gap and today >= last_request_date + _RETRY_INTERVAL
        if not len(missing) or (request_count >= max_request_count and not is_retry_due):
            complete_years.add(period)
    return complete_years


def get_feed_key(series: Series) -> str:
    return f"{series.source}/{series.symbol}/{series.column}"
