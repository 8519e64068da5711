"""Views of quarters and years, of the 3-month price, and of forecast changes."""

from typing import Any

from sqlalchemy import Select, and_, case, exists, or_, select, union_all

from metalcast.domain.attribution import CAUSES
from metalcast.warehouse.bi.forecasts import is_forecast, is_latest, select_latest_stamp
from metalcast.warehouse.bi.view import View, add_updated_at, select_outer_join_stamp
from metalcast.warehouse.schema import tables

_vintages, _state, _changes = tables.vintages.c, tables.series_state.c, tables.changes.c
_open_periods, _past_periods = tables.period_forecasts.c, tables.past_periods.c


def _select_averages(periods: Any) -> Select[Any]:
    """Select the columns of `periods` with each forecast series' latest headline, if any."""
    return (
        select(
            _state.series_id,
            *periods["period", "period_type", "month"],
            _vintages.origin_date,
            *periods[
                "sessions_total", "sessions_fixed", "average_so_far", "forecast", *tables.RANGES
            ],
            *periods["budget_price", "p_above_budget"],
            _past_periods.actual,
            *_vintages["issued_at", "kind", "as_of_date"],
            _vintages.id.label("vintage_id"),
            _vintages.edition,
        )
        .outerjoin_from(
            tables.series_state, tables.vintages, _vintages.id == _state.latest_vintage_id
        )
        .where(is_forecast)
    )


_open_periods_query = (
    _select_averages(_open_periods)
    .join(tables.period_forecasts, _open_periods.vintage_id == _vintages.id)
    .outerjoin(
        tables.past_periods,
        and_(
            _past_periods.series_id == _vintages.series_id,
            _past_periods.period == _open_periods.period,
        ),
    )
)
_earlier_periods_query = (
    _select_averages(_past_periods)
    .join(tables.past_periods, _past_periods.series_id == _state.series_id)
    .where(or_(_state.first_open_month.is_(None), _past_periods.month < _state.first_open_month))
    .where(
        ~exists().where(
            _open_periods.vintage_id == _vintages.id, _open_periods.period == _past_periods.period
        )
    )
)

VIEWS = {
    "bi_periods": View(
        "One row per series and quarter or year: the newest forecast, and every period before it.",
        ("series_id", "period_type", "period"),
        union_all(
            add_updated_at(
                _open_periods_query,
                select_latest_stamp(_state.series_id),
                select_outer_join_stamp(tables.past_periods, _state.series_id),
            ),
            add_updated_at(
                _earlier_periods_query, select_latest_stamp(_state.series_id), tables.past_periods
            ),
        ),
    ),
    "bi_forwards": View(
        "One row per series with a 3-month price: that price beside the newest headline.",
        ("series_id",),
        add_updated_at(
            select(
                *_vintages["series_id", "origin_date", "origin_price"],
                *tables.forwards.c[
                    "forward_price", "target_date", "forecast", *tables.RANGES, "p_above_forward"
                ],
                *_vintages["issued_at", "as_of_date"],
                _vintages.id.label("vintage_id"),
            )
            .join_from(tables.vintages, tables.forwards)
            .where(is_latest),
            select_latest_stamp(_vintages.series_id),
        ),
    ),
    "bi_changes": View(
        "One row per series or exposure, open period and comparison: why its forecast has moved.",
        ("subject_type", "subject_id", "comparison", "period_type", "period"),
        add_updated_at(
            select(
                *_changes["subject_type", "subject_id", "series_id"],
                case((_changes.subject_type == "exposure", _changes.subject_id)).label(
                    "exposure_id"
                ),
                *_changes[
                    "period",
                    "period_type",
                    "month",
                    "comparison",
                    "origin_date_then",
                    "origin_date",
                ],
                *_changes["forecast_then", "forecast_now"],
                (_changes.forecast_now - _changes.forecast_then).label("change"),
                *_changes[*CAUSES],
            ),
            tables.changes,
        ),
    ),
}

COLUMNS = {
    "change": "forecast_now less forecast_then; the five causes add up to it.",
    "comparison": "previous_run, week or month: how far back the earlier forecast lies.",
    "exchange_rate": "The part of the change that exchange rates made.",
    "fixing": "The part of the change that new official prices made.",
    "forecast_now": "The period's average price, or its spend, as forecast now.",
    "forecast_then": "The same, as forecast from origin_date_then.",
    "forward_price": "The official 3-month price on the origin date.",
    "late_move": "The part of the change that trading after the fixing made.",
    "models": "The part of the change that the models made, beyond the late move.",
    "origin_date_then": "The origin of the earlier forecast.",
    "p_above_forward": "The probability, 0 to 1, that cash on target_date exceeds forward_price.",
    "period": "A month (2028-03), quarter (2028-Q1) or year (2028).",
    "period_type": "month, quarter or year.",
    "settings": "The part of the change that edits to exposures, hedges or the currency made.",
    "subject_id": "The series' id, or the exposure's.",
    "subject_type": "series for an average price, or exposure for spend.",
}
