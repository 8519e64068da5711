"""Tables of quarterly and yearly averages, 3-month prices, spend and forecast changes."""

from typing import Any

from sqlalchemy import JSON, Column, Date, DateTime, Double, ForeignKey, Integer, Table, Text

from metalcast.domain.attribution import CAUSES
from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)
from metalcast.warehouse.schema.forecasts import RANGES

SPEND_AMOUNTS = (
    *("quantity", "hedged_quantity", "forecast", *RANGES, "at_risk_95"),
    *("unhedged_forecast", "unhedged_at_risk_95", "budget", "p_above_budget"),
)


def _make_parent_key(name: str, parent_table: str) -> Column[Any]:
    return Column(name, Integer, ForeignKey(f"{parent_table}.id"), primary_key=True)


def _make_period_columns() -> list[Column[Any]]:
    return [
        make_key_column("period"),
        *make_required_columns(Text, "period_type"),
        *make_required_columns(Date, "month"),
    ]


def _make_average_columns() -> list[Column[Any]]:
    return [
        *make_required_columns(Integer, "sessions_total", "sessions_fixed"),
        *make_required_columns(Double, "forecast", *RANGES),
        *make_nullable_columns(Double, "average_so_far", "budget_price", "p_above_budget"),
    ]


# Only a headline with `is_full` has rows in these two tables.
period_forecasts = Table(
    "period_forecasts",
    metadata,
    _make_parent_key("vintage_id", "vintages"),
    *_make_period_columns(),
    *_make_average_columns(),
)

forwards = Table(
    "forwards",
    metadata,
    _make_parent_key("vintage_id", "vintages"),
    *make_required_columns(Date, "target_date"),
    *make_required_columns(Double, "forward_price", "forecast", *RANGES, "p_above_forward"),
)

past_periods = Table(
    "past_periods",
    metadata,
    make_key_column("series_id"),
    *_make_period_columns(),
    *_make_average_columns(),
    *make_nullable_columns(Double, "actual"),
    make_stamp_column(),
)

# `bi_spend` shows the newest. `book` holds the settings from which it was computed.
spend_vintages = Table(
    "spend_vintages",
    metadata,
    make_key_column("id", Integer),
    *make_required_columns(Text, "inputs_key", "currency", "edition"),
    *make_required_columns(Date, "origin_date", "as_of_date"),
    *make_required_columns(DateTime, "issued_at"),
    *make_required_columns(JSON, "book"),
    make_stamp_column(),
)

# Each exposure and the total, with its state when it was issued.
spend_exposures = Table(
    "spend_exposures",
    metadata,
    _make_parent_key("spend_id", "spend_vintages"),
    make_key_column("exposure_id"),
    *make_nullable_columns(Text, "priced_by"),
    *make_required_columns(Text, "state", "detail"),
)

# Each exposure's series and exchange rates. The origin is NULL for one without a forecast.
spend_sources = Table(
    "spend_sources",
    metadata,
    _make_parent_key("spend_id", "spend_vintages"),
    make_key_column("exposure_id"),
    make_key_column("source_id"),
    *make_nullable_columns(Date, "origin_date"),
    *make_nullable_columns(Double, "origin_price"),
    *make_nullable_columns(Integer, "headline_id"),
)

spend_forecasts = Table(
    "spend_forecasts",
    metadata,
    _make_parent_key("spend_id", "spend_vintages"),
    make_key_column("exposure_id"),
    *_make_period_columns(),
    *make_nullable_columns(Double, *SPEND_AMOUNTS, "actual"),
    # Names the unknown sessions that price the period; NULL if there are none.
    *make_nullable_columns(Text, "detail"),
)

# Past periods with all their prices, stored once instead of in every vintage.
past_spend = Table(
    "past_spend",
    metadata,
    make_key_column("exposure_id"),
    *_make_period_columns(),
    *make_nullable_columns(Double, *SPEND_AMOUNTS, "actual"),
    make_stamp_column(),
)

changes = Table(
    "changes",
    metadata,
    make_key_column("subject_type"),
    make_key_column("subject_id"),
    make_key_column("comparison"),
    *_make_period_columns(),
    *make_nullable_columns(Text, "series_id"),
    *make_required_columns(Date, "origin_date_then", "origin_date"),
    *make_required_columns(Double, "forecast_then", "forecast_now", *CAUSES),
    make_stamp_column(),
)
