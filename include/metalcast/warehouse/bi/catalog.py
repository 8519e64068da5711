"""Views of the configured series and their calendars."""

from sqlalchemy import and_, func, select

from metalcast.warehouse.bi.view import (
    View,
    add_updated_at,
    select_last_removal,
    select_outer_join_stamp,
)
from metalcast.warehouse.schema import tables

_series, _sessions, _disruptions = tables.series.c, tables.sessions.c, tables.disruptions.c
_series_query = select(
    *_series["series_id", "name", "role", "currency", "unit", "is_simulated"],
    *_series["calendar", "fixing_time", "timezone"],
    _series.enabled.label("is_enabled"),
)
_all_prices = tables.prices.alias("earlier").c
_first_date = select(func.min(_all_prices.price_date)).where(
    _all_prices.series_id == _series.series_id
)
_is_first_price = and_(
    tables.prices.c.series_id == _series.series_id,
    tables.prices.c.price_date == _first_date.correlate(tables.series).scalar_subquery(),
)
_calendar_query = (
    select(
        _series.series_id,
        *_sessions["session_date", "is_certain"],
        _disruptions.session_date.is_not(None).label("is_disrupted"),
    )
    .join_from(tables.series, tables.prices, _is_first_price)
    .join(tables.sessions, _sessions.calendar == _series.calendar)
    .where(_sessions.session_date >= tables.prices.c.price_date)
    .outerjoin(
        tables.disruptions,
        and_(
            _disruptions.series_id == _series.series_id,
            _disruptions.session_date == _sessions.session_date,
        ),
    )
)

VIEWS = {
    "bi_series": View(
        "One row per series, forecast or signal.",
        ("series_id",),
        add_updated_at(_series_query, tables.series),
    ),
    "bi_calendar": View(
        "One row per series and session of its market, from its first price to five years ahead.",
        ("series_id", "session_date"),
        add_updated_at(
            _calendar_query,
            tables.series,
            tables.sessions,
            tables.prices,
            select_last_removal(tables.prices, _series.series_id),
            select_outer_join_stamp(tables.disruptions, _series.series_id),
        ),
    ),
}
