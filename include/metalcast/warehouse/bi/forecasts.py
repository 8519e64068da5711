"""Views of forecasts."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    exists,
    or_,
    select,
    tuple_,
    union_all,
)

from metalcast.warehouse.bi.view import Greatest, View, add_updated_at, select_outer_join_stamp
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.headlines import build_precedence

_vintages, _state = tables.vintages.c, tables.series_state.c
_newer = tables.vintages.alias("newer").c


# Of an origin's vintages from one model, the one that `bi_forecasts` shows.
_is_current = ~_vintages.is_withdrawn & ~exists().where(
    _newer.series_id == _vintages.series_id,
    _newer.origin_date == _vintages.origin_date,
    _newer.model == _vintages.model,
    _newer.id != _vintages.id,
    ~_newer.is_withdrawn,
    tuple_(build_precedence(_newer), _newer.id) > tuple_(build_precedence(_vintages), _vintages.id),
)
is_forecast = _state.series_id.in_(
    select(tables.series.c.series_id).where(
        tables.series.c.enabled, tables.series.c.role == "forecast"
    )
)
is_latest = _vintages.id.in_(select(_state.latest_vintage_id).where(is_forecast))


def select_latest_stamp(series_id: ColumnElement[str]) -> ColumnElement[int]:
    """Select the last stamp at which `is_forecast` or `is_latest` may have changed."""
    aliases = (tables.series.alias("latest_series"), tables.series_state.alias("latest_state"))
    return Greatest(
        *(
            select(alias.c.stamp)
            .where(alias.c.series_id == series_id)
            .correlate_except(alias)
            .scalar_subquery()
            for alias in aliases
        )
    )


_actual_stamp = select_outer_join_stamp(tables.prices, _vintages.series_id)
_month_stamp = select_outer_join_stamp(tables.past_months, _vintages.series_id)
_forecasts_query = (
    select(
        *_vintages["series_id", "model", "kind", "origin_date", "as_of_date", "origin_price"],
        *tables.forecasts.c["horizon", "target_date", "forecast", *tables.RANGES],
        tables.prices.c.price.label("actual"),
        tables.forecasts.c.is_late,
        *_vintages["issued_at", "run_id"],
        _vintages.id.label("vintage_id"),
        *_vintages["edition", "newest_price_at"],
    )
    .join_from(tables.vintages, tables.forecasts)
    .outerjoin(
        tables.prices,
        and_(
            tables.prices.c.series_id == _vintages.series_id,
            tables.prices.c.price_date == tables.forecasts.c.target_date,
        ),
    )
)

_open_months, _past_months = tables.monthly_forecasts.c, tables.past_months.c
_monthly_vintages_query = (
    select(
        _vintages.series_id,
        _open_months.month,
        _vintages.origin_date,
        *_open_months[
            "sessions_total", "sessions_fixed", "average_so_far", "forecast", *tables.RANGES
        ],
        *_open_months["budget_price", "p_above_budget"],
        _past_months.actual,
        *_vintages["issued_at", "kind", "as_of_date"],
        _vintages.id.label("vintage_id"),
        _vintages.edition,
    )
    .join_from(tables.vintages, tables.monthly_forecasts)
    .where(~_vintages.is_withdrawn)
    .outerjoin(
        tables.past_months,
        and_(
            _past_months.series_id == _vintages.series_id, _past_months.month == _open_months.month
        ),
    )
)
_earlier_months_query = (
    select(
        *_past_months["series_id", "month"],
        _vintages.origin_date,
        *_past_months["sessions_total", "sessions_fixed", "average_so_far"],
        *_past_months["forecast", *tables.RANGES, "budget_price", "p_above_budget", "actual"],
        *_vintages["issued_at", "kind", "as_of_date"],
        _vintages.id.label("vintage_id"),
        _vintages.edition,
    )
    .join_from(tables.past_months, tables.series_state, _state.series_id == _past_months.series_id)
    .outerjoin(tables.vintages, _vintages.id == _state.latest_vintage_id)
    .where(
        is_forecast,
        or_(_state.first_open_month.is_(None), _past_months.month < _state.first_open_month),
    )
)


def _select_current_details(table: Any, *names: str) -> Select[Any]:
    columns = (*_vintages["series_id", "origin_date"], *table.c[*names])
    return add_updated_at(
        select(*columns).join_from(tables.vintages, table).where(_is_current), tables.vintages
    )


_FORECAST_KEY = ("series_id", "model", "origin_date", "horizon")


VIEWS = {
    "bi_vintages": View(
        "One row per forecast ever issued, withdrawn ones included.",
        ("series_id", "model", "origin_date", "vintage_id", "horizon"),
        add_updated_at(
            _forecasts_query.add_columns(_vintages.is_withdrawn), tables.vintages, _actual_stamp
        ),
    ),
    "bi_forecasts": View(
        "One row per series, model, origin and horizon: the newest vintage, live before backtest.",
        _FORECAST_KEY,
        add_updated_at(_forecasts_query.where(_is_current), tables.vintages, _actual_stamp),
    ),
    "bi_latest": View(
        "One row per enabled series and horizon: the newest headline that a run has issued.",
        ("series_id", "horizon"),
        add_updated_at(
            _forecasts_query.where(is_latest),
            select_latest_stamp(_vintages.series_id),
            _actual_stamp,
        ),
    ),
    "bi_components": View(
        "One row per series, origin, component and horizon of eemd_lstm in bi_forecasts.",
        ("series_id", "origin_date", "component", "horizon"),
        _select_current_details(tables.components, "component", "horizon", "log_return"),
    ),
    "bi_weights": View(
        "One row per series, origin, key horizon and model in the headline of bi_forecasts.",
        ("series_id", "origin_date", "horizon", "model"),
        _select_current_details(tables.weights, "horizon", "model", "weight"),
    ),
    "bi_monthly_vintages": View(
        "One row per monthly-average forecast issued and not withdrawn.",
        ("series_id", "month", "origin_date", "vintage_id"),
        add_updated_at(_monthly_vintages_query, tables.vintages, _month_stamp),
    ),
    "bi_monthly": View(
        "One row per series and month: the newest forecast, and every month before it.",
        ("series_id", "month"),
        union_all(
            add_updated_at(
                _monthly_vintages_query.where(is_latest),
                select_latest_stamp(_vintages.series_id),
                _month_stamp,
            ),
            add_updated_at(
                _earlier_months_query, select_latest_stamp(_state.series_id), tables.past_months
            ),
        ),
    ),
}
