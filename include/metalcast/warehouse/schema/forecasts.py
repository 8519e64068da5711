"""Tables of forecast vintages, past monthly averages and cached results."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)

RANGES = tuple(RANGE_QUANTILES)


def _make_vintage_key() -> Column[Any]:
    return Column("vintage_id", Integer, ForeignKey("vintages.id"), primary_key=True)


# Intermediate results, such as fits, keyed by their inputs. Any row may be deleted.
cache = Table(
    "cache",
    metadata,
    make_key_column("series_id"),
    make_key_column("kind"),
    make_key_column("dated", Date),
    make_key_column("key"),
    *make_required_columns(BigInteger, "checksum"),
    *make_required_columns(Date, "written_on"),
    *make_required_columns(LargeBinary, "content"),
)

vintages = Table(
    "vintages",
    metadata,
    make_key_column("id", Integer),
    *make_required_columns(Text, "series_id", "model", "kind", "inputs_key", "run_id"),
    *make_required_columns(Date, "origin_date", "as_of_date"),
    *make_required_columns(Double, "origin_price"),
    *make_required_columns(DateTime, "issued_at"),
    *make_required_columns(Text, "edition", "budgets_key", "lacks"),
    *make_required_columns(Boolean, "is_full", "is_withdrawn"),
    *make_nullable_columns(DateTime, "newest_price_at"),
    *make_nullable_columns(Text, "quote_id"),
    *make_nullable_columns(Date, "quote_date"),
    *make_nullable_columns(Double, "quote_price"),
    Index("vintages_by_origin", "series_id", "origin_date", "model", "kind"),
    make_stamp_column(),
)

forecasts = Table(
    "forecasts",
    metadata,
    _make_vintage_key(),
    make_key_column("horizon", Integer),
    *make_required_columns(Date, "target_date"),
    *make_required_columns(Double, "forecast"),
    *make_nullable_columns(Double, *RANGES),
    *make_required_columns(Boolean, "is_late"),
)

components = Table(
    "components",
    metadata,
    _make_vintage_key(),
    make_key_column("component", Integer),
    make_key_column("horizon", Integer),
    *make_required_columns(Double, "log_return"),
)

weights = Table(
    "weights",
    metadata,
    _make_vintage_key(),
    make_key_column("horizon", Integer),
    make_key_column("model"),
    *make_required_columns(Double, "weight"),
)

monthly_forecasts = Table(
    "monthly_forecasts",
    metadata,
    _make_vintage_key(),
    make_key_column("month", Date),
    *make_required_columns(Integer, "sessions_total", "sessions_fixed"),
    *make_required_columns(Double, "forecast", "no_change", *RANGES),
    *make_nullable_columns(Double, "average_so_far", "budget_price", "p_above_budget"),
)

# Months whose sessions are all past. `actual` needs a price for every one of them.
past_months = Table(
    "past_months",
    metadata,
    make_key_column("series_id"),
    make_key_column("month", Date),
    *make_required_columns(Integer, "sessions_total", "sessions_fixed"),
    *make_required_columns(Double, "forecast", *RANGES),
    *make_nullable_columns(Double, "average_so_far", "actual", "budget_price", "p_above_budget"),
    make_stamp_column(),
)
