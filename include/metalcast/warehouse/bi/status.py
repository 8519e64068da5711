"""The `bi_status` view, and the staleness rule."""

from datetime import date, datetime, timedelta
from typing import Any, TypedDict

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Date,
    Select,
    Text,
    and_,
    case,
    cast,
    exists,
    func,
    literal,
    or_,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from metalcast.domain.calendars import MAX_UNANNOUNCED_SESSIONS
from metalcast.domain.faults import FaultKind, SeriesState
from metalcast.warehouse.bi.view import Greatest, View, add_updated_at, select_last_change
from metalcast.warehouse.schema import tables


class SeriesStatus(TypedDict):
    """A row of `build_status_query` with `include_signals`."""

    series_id: str
    last_price_date: date | None
    last_origin_date: date | None
    last_success_at: datetime | None
    sessions_behind: int | None
    state: str  # a `SeriesState` value
    detail: str
    is_behind: bool | None  # whether `sessions_behind` exceeds `allowed_lag`


class UtcToday(FunctionElement[date]):
    """The current UTC date, by the database's clock."""

    type = Date()
    inherit_cache = True


@compiles(UtcToday)
def _compile_utc_today(_element: UtcToday, compiler: Any, **_options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "CAST(now() AT TIME ZONE 'UTC' AS date)"
    return "date('now')"


class _UtcMidnight(FunctionElement[int]):
    """The start of the current UTC date, in milliseconds since the epoch."""

    type = BigInteger()
    inherit_cache = True


@compiles(_UtcMidnight)
def _compile_utc_midnight(_element: _UtcMidnight, compiler: Any, **_options: Any) -> str:
    today = compiler.process(UtcToday())
    if compiler.dialect.name == "postgresql":
        return f"CAST(extract(epoch FROM {today}) * 1000 AS bigint)"
    return f"(strftime('%s', {today}) * 1000)"


_FIRST_VINTAGE_ID = select(func.min(tables.vintages.alias("first").c.id)).scalar_subquery()
_STATUS_TABLES = (
    tables.series,
    tables.series_state,
    tables.faults,
    tables.sessions,
    tables.disruptions,
    tables.skipped_sessions,
    tables.quarantine,
)
# The latest time at which any series' status can have changed.
STATUS_STAMP = Greatest(
    _UtcMidnight(),
    select_last_change(tables.vintages, tables.vintages.c.id == _FIRST_VINTAGE_ID),
    *map(select_last_change, _STATUS_TABLES),
)


def is_stale(connection: Connection, series_id: str, origin_date: date, as_of: date) -> bool:
    """Return whether a forecast from `origin_date` is stale once the session of `as_of` is due.

    This is the rule of `bi_status`, with the prices up to `as_of`. An unknown series is not stale.
    """
    series, prices = tables.series.c, tables.prices.c
    last_price_date = select(func.max(prices.price_date)).where(
        prices.series_id == series_id, prices.price_date <= as_of
    )
    missed_count = _count_missed_sessions(
        literal(origin_date), literal(as_of + timedelta(days=1)), last_price_date.scalar_subquery()
    )
    query = select(missed_count > series.allowed_lag).where(series.series_id == series_id)
    return bool(connection.scalar(query))


def _count_missed_sessions(
    after: ColumnElement[date], before: ColumnElement[date], last_price_date: ColumnElement[date]
) -> ColumnElement[int]:
    """Build the count of sessions strictly between `after` and `before` that needed a price.

    The subquery is correlated with the `series` table. Disruptions and sessions that the feed
    skipped do not count. A session that may have been a holiday counts if it had a price, accepted
    or held, or if more sessions are missing than a holiday can be extended by.
    """
    series, sessions, quarantine = tables.series.c, tables.sessions.c, tables.quarantine.c
    exemptions = [
        exists()
        .where(table.c.series_id == series.series_id, table.c.session_date == sessions.session_date)
        .correlate_except(table)
        for table in (tables.disruptions, tables.skipped_sessions)
    ]
    has_held_price = (
        exists()
        .where(quarantine.series_id == series.series_id, quarantine.needs_review)
        .where(quarantine.price_date == sessions.session_date)
        .correlate_except(tables.quarantine)
    )
    has_traded = sessions.is_certain | (sessions.session_date <= last_price_date) | has_held_price
    missed_count = case(
        (func.count() > MAX_UNANNOUNCED_SESSIONS, func.count()),
        else_=func.count(case((has_traded, 1))),
    )
    return (
        select(missed_count)
        .select_from(tables.sessions)
        .where(
            sessions.calendar == series.calendar,
            sessions.session_date > after,
            sessions.session_date < before,
            ~or_(*exemptions),
        )
        .correlate_except(tables.sessions)
        .scalar_subquery()
    )


def build_status_query(today: ColumnElement[date], include_signals: bool = False) -> Select[Any]:
    """Select each enabled forecast series' state on `today`, whose own session is not yet due.

    With `include_signals`, select every enabled series, and add the column `is_behind`.
    """
    series, state, faults = tables.series.c, tables.series_state.c, tables.faults.c
    latest_date = func.coalesce(state.last_origin_date, state.last_price_date)
    missed_count = _count_missed_sessions(latest_date, today, state.last_price_date)
    outdated_message = select(faults.message).where(
        faults.series_id == series.series_id, faults.kind == FaultKind.OUTDATED.value
    )
    freshness = (
        select(
            *series["series_id", "role", "allowed_lag"],
            *state["last_price_date", "last_origin_date", "last_success_at"],
            *state["failure", "degradation"],
            outdated_message.scalar_subquery().label("outdated"),
            case((latest_date.is_not(None), missed_count)).label("sessions_behind"),
        )
        .join_from(tables.series, tables.series_state, series.series_id == state.series_id)
        .where(series.enabled)
        .subquery("freshness")
    ).c
    is_behind = freshness.sessions_behind > freshness.allowed_lag
    has_no_prices = freshness.last_price_date.is_(None)
    lag_detail = (
        cast(freshness.sessions_behind, Text)
        + case((freshness.sessions_behind == 1, " session behind"), else_=" sessions behind")
        + case(
            (
                freshness.last_price_date > freshness.last_origin_date,
                ": newer prices have no forecast yet",
            ),
            else_=": no newer accepted price",
        )
    )
    degradation_suffix = func.coalesce(literal(". ") + freshness.degradation, "")
    no_prices_detail = literal("no prices yet: run `metalcast run` or `metalcast import PATH`")
    # (state, condition, detail). The first rule whose condition holds applies.
    rules: list[tuple[SeriesState, ColumnElement[bool], ColumnElement[str]]] = [
        (SeriesState.FAILED, freshness.failure.is_not(None), freshness.failure),
        (SeriesState.STALE, is_behind, lag_detail + degradation_suffix),
        # A series without prices is stale only if no series has ever been forecast.
        (
            SeriesState.STALE,
            and_(has_no_prices, ~exists().select_from(tables.vintages)),
            no_prices_detail,
        ),
        (SeriesState.DEGRADED, freshness.degradation.is_not(None), freshness.degradation),
        (SeriesState.WAITING, has_no_prices, no_prices_detail),
        (SeriesState.WAITING, freshness.last_origin_date.is_(None), literal("no forecast yet")),
        (SeriesState.WAITING, freshness.sessions_behind > 0, lag_detail),
        (SeriesState.WAITING, freshness.outdated.is_not(None), freshness.outdated),
    ]
    state_cases = [(condition, rule_state.value) for rule_state, condition, _ in rules]
    query = select(
        *freshness["series_id", "last_price_date", "last_origin_date", "last_success_at"],
        freshness.sessions_behind,
        case(*state_cases, else_=SeriesState.OK.value).label("state"),
        case(*((condition, detail) for _, condition, detail in rules), else_="").label("detail"),
    )
    if include_signals:
        return query.add_columns(is_behind.label("is_behind"))
    return query.where(freshness.role == "forecast")


VIEWS = {
    "bi_status": View(
        "One row per forecast series. It reads the clock, so it turns stale without a run.",
        ("series_id",),
        add_updated_at(build_status_query(UtcToday()), STATUS_STAMP),
    ),
}
