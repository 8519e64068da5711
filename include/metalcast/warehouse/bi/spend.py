"""The views `bi_spend` and `bi_spend_vintages`."""

from typing import Any

from sqlalchemy import ColumnElement, Select, Table, and_, case, func, literal, select, union_all

from metalcast.domain.faults import SeriesState
from metalcast.warehouse.bi.status import STATUS_STAMP, UtcToday, build_status_query
from metalcast.warehouse.bi.view import (
    Greatest,
    View,
    add_updated_at,
    select_last_change,
    select_last_removal,
)
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.spend import IS_SPEND_FAILURE, SPEND_FAILURE_QUERY

_FAILED, _STALE, _DEGRADED, _WAITING, _OK = (state.value for state in SeriesState)
_vintage, _source = tables.spend_vintages.c, tables.spend_sources.c
_exposure = tables.spend_exposures.c
_LATEST_SPEND_ID = select(func.max(tables.spend_vintages.alias("issued").c.id)).scalar_subquery()
_STATE_STAMPS = (STATUS_STAMP, select_last_change(tables.incidents, IS_SPEND_FAILURE))


def build_spend_states_query() -> Select[Any, Any, Any]:
    """Select `exposure_id`, `state` and `detail` of the latest spend's exposures that are not ok.

    An exposure has the most severe current state among its series and exchange rates.
    """
    status = build_status_query(UtcToday(), include_signals=True).subquery("status").c
    has_no_forecast = _source.origin_date.is_(None)
    source_state = case(
        (has_no_forecast, _FAILED),
        # The series was disabled after the spend was issued.
        (status.state.is_(None), _STALE),
        # An exchange rate has no forecast to wait for.
        (and_(_source.headline_id.is_(None), status.state == _WAITING), _OK),
        else_=status.state,
    )
    source_detail = _source.source_id + case(
        (has_no_forecast, " has no forecast"), else_=literal(" is ") + source_state
    )
    faulty_sources = (
        select(_source.exposure_id, source_state.label("state"), source_detail.label("detail"))
        .outerjoin_from(
            tables.spend_sources, status.state.table, status.series_id == _source.source_id
        )
        .where(_source.spend_id == _LATEST_SPEND_ID, source_state != _OK)
        .order_by(_source.exposure_id, _source.source_id)
        .subquery("faulty_sources")
    ).c
    state_cases = [
        (func.count(case((faulty_sources.state == state, 1))) > 0, state)
        for state in (_FAILED, _STALE, _DEGRADED, _WAITING)
    ]
    return select(
        faulty_sources.exposure_id,
        case(*state_cases).label("state"),
        func.aggregate_strings(faulty_sources.detail, "; ").label("detail"),
    ).group_by(faulty_sources.exposure_id)


def _select_spend_rows(
    table: Table, state: ColumnElement[str], detail: ColumnElement[str]
) -> Select[Any]:
    """Select the views' columns from `spend_forecasts` or `past_spend`.

    `state` and `detail` are the exposure's. A period's own problems are combined with them.
    """
    row = table.c
    if table is tables.spend_forecasts:
        has_unknown_sessions = row.detail.is_not(None)
        state = case((has_unknown_sessions & state.in_([_OK, _WAITING]), _DEGRADED), else_=state)
        detail = case(
            (~has_unknown_sessions, detail),
            (detail == "", row.detail),
            else_=detail + "; " + row.detail,
        )
    is_past_price_missing = and_(row.forecast.is_(None), state != _FAILED)
    detail = case((is_past_price_missing, "past prices or rates are missing"), else_=detail)
    return (
        select(
            *row["exposure_id", "period", "period_type"],
            _vintage.currency,
            *row[*tables.SPEND_AMOUNTS],
            row.actual,
            *_vintage["as_of_date", "origin_date", "edition"],
            row.month,
            _exposure.priced_by.label("series_id"),
            case((is_past_price_missing, _FAILED), else_=state).label("state"),
            detail.label("detail"),
            _vintage.issued_at,
            _vintage.id.label("spend_vintage_id"),
        )
        .join_from(tables.spend_vintages, tables.spend_exposures)
        .join(table, row.exposure_id == _exposure.exposure_id)
    )


def _select_latest_spend(table: Table) -> Select[Any]:
    """Select the rows of `table` for the latest spend, with the exposures' current states."""
    current = build_spend_states_query().subquery("today")
    # While spend cannot be computed, every row is from the last successful computation.
    failure = SPEND_FAILURE_QUERY.scalar_subquery()
    state = case((failure.is_not(None), _FAILED), else_=func.coalesce(current.c.state, _OK))
    detail = func.coalesce(func.rtrim(failure, "."), current.c.detail, "")
    return (
        _select_spend_rows(table, state, detail)
        .outerjoin(current, current.c.exposure_id == table.c.exposure_id)
        .where(_vintage.id == _LATEST_SPEND_ID)
    )


def _select_spend_vintages() -> Select[Any]:
    """Select every spend vintage's open periods, with the states that they were issued with.

    A vintage is withdrawn if a source's origin price has changed or its headline is withdrawn.
    """
    price, headline = tables.prices.c, tables.vintages.c
    is_origin = and_(price.series_id == _source.source_id, price.price_date == _source.origin_date)
    is_invalid = price.price.is_distinct_from(_source.origin_price) | headline.is_withdrawn
    source_stamp = Greatest(
        func.coalesce(price.stamp, select_last_removal(tables.prices)),
        func.coalesce(headline.stamp, 0),
    )
    validity = (
        select(
            _source.spend_id,
            func.count(case((is_invalid, 1))).label("invalid_count"),
            func.max(source_stamp).label("stamp"),
        )
        .outerjoin_from(tables.spend_sources, tables.prices, is_origin)
        .outerjoin(tables.vintages, headline.id == _source.headline_id)
        .where(_source.origin_date.is_not(None))
        .group_by(_source.spend_id)
        .subquery("validity")
    )
    query = (
        _select_spend_rows(tables.spend_forecasts, _exposure.state, _exposure.detail)
        .outerjoin(validity, validity.c.spend_id == _vintage.id)
        .where(tables.spend_forecasts.c.spend_id == _vintage.id)
        .add_columns((func.coalesce(validity.c.invalid_count, 0) > 0).label("is_withdrawn"))
    )
    return add_updated_at(query, tables.spend_vintages, func.coalesce(validity.c.stamp, 0))


VIEWS = {
    "bi_spend": View(
        "One row per exposure, or total, and period: the newest spend. Its state reads the clock.",
        ("exposure_id", "period_type", "period"),
        union_all(
            add_updated_at(
                _select_latest_spend(tables.spend_forecasts).where(
                    tables.spend_forecasts.c.spend_id == _vintage.id
                ),
                tables.spend_vintages,
                *_STATE_STAMPS,
            ),
            add_updated_at(
                _select_latest_spend(tables.past_spend),
                tables.spend_vintages,
                tables.past_spend,
                *_STATE_STAMPS,
            ),
        ),
    ),
    "bi_spend_vintages": View(
        "One row per exposure, or total, and open period of every spend ever issued.",
        ("exposure_id", "period_type", "period", "spend_vintage_id"),
        _select_spend_vintages(),
    ),
}

COLUMNS = {
    "at_risk_95": "The 95th percentile of spend, less forecast.",
    "budget": "The period's budget from the settings; for the total only.",
    "exposure_id": "The exposure's name in the settings, or total.",
    "hedged_quantity": "The part of quantity that has a fixed price.",
    "quantity": "In the series' unit, negative for sales; empty for a total of different units.",
    "spend_vintage_id": "Identifies one issue of spend; later ones are higher.",
    "unhedged_at_risk_95": "at_risk_95 as it would be without hedges.",
    "unhedged_forecast": "forecast as it would be without hedges.",
}
