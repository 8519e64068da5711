"""Quarters and years, 3-month prices, spend, and what has changed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_RANGES = "lo_80 hi_80 lo_95 hi_95"


def upgrade() -> None:
    _prices()
    _spend()
    op.create_table(
        "changes",
        *map(_key, ("subject_type", "subject_id", "comparison")),
        *_period(),
        *_optional(sa.Text, "series_id"),
        *_required(sa.Date, "origin_date_then origin_date"),
        *_required(sa.Double, "forecast_then forecast_now"),
        *_required(sa.Double, "fixing late_move models exchange_rate settings"),
    )


def _key(name: str, kind: Any = sa.Text, *references: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *references, primary_key=True, autoincrement=False)


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _period() -> list[sa.Column[Any]]:
    return [_key("period"), *_required(sa.Text, "period_type"), *_required(sa.Date, "month")]


def _prices() -> None:
    def vintage() -> sa.Column[Any]:
        return _key("vintage_id", sa.Integer, sa.ForeignKey("vintages.id"))

    def average() -> list[sa.Column[Any]]:
        return [
            *_period(),
            *_required(sa.Integer, "sessions_total sessions_fixed"),
            *_required(sa.Double, f"forecast {_RANGES}"),
            *_optional(sa.Double, "average_so_far budget_price p_above_budget"),
        ]

    op.create_table("period_forecasts", vintage(), *average())
    op.create_table("past_periods", _key("series_id"), *average(), *_optional(sa.Double, "actual"))
    op.create_table(
        "forwards",
        vintage(),
        *_required(sa.Date, "target_date"),
        *_required(sa.Double, f"forward_price forecast {_RANGES} p_above_forward"),
    )


def _spend() -> None:
    def exposure() -> list[sa.Column[Any]]:
        vintage = _key("spend_id", sa.Integer, sa.ForeignKey("spend_vintages.id"))
        return [vintage, _key("exposure_id")]

    def amounts() -> list[sa.Column[Any]]:
        return [
            *_period(),
            *_optional(sa.Double, f"quantity hedged_quantity forecast {_RANGES} at_risk_95"),
            *_optional(sa.Double, "unhedged_forecast unhedged_at_risk_95"),
            *_optional(sa.Double, "budget p_above_budget actual"),
        ]

    op.create_table(
        "spend_vintages",
        _key("id", sa.Integer),
        *_required(sa.Text, "inputs_key currency edition"),
        *_required(sa.Date, "origin_date as_of_date"),
        *_required(sa.DateTime, "issued_at"),
        *_required(sa.JSON, "book"),
    )
    op.create_table(
        "spend_exposures",
        *exposure(),
        *_optional(sa.Text, "priced_by"),
        *_required(sa.Text, "state detail"),
    )
    op.create_table(
        "spend_sources",
        *exposure(),
        _key("source_id"),
        *_optional(sa.Date, "origin_date"),
        *_optional(sa.Double, "origin_price"),
        *_optional(sa.Integer, "headline_id"),
    )
    op.create_table("spend_forecasts", *exposure(), *amounts())
    op.create_table("past_spend", _key("exposure_id"), *amounts())
