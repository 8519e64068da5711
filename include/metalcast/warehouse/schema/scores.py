"""Tables of accuracy scores."""

from typing import Any

from sqlalchemy import (
    Column,
    Date,
    Double,
    Integer,
    Table,
)

from metalcast.warehouse.schema.change_tracking import make_stamp_column
from metalcast.warehouse.schema.columns import (
    make_key_column,
    make_nullable_columns,
    make_required_columns,
    metadata,
)


def _make_score_columns() -> list[Column[Any]]:
    return [
        *make_required_columns(Integer, "n"),
        *make_nullable_columns(Double, "mse", "mae", "r2", "mse_ratio", "hit_rate", "p_value"),
        *make_nullable_columns(Double, "pinball", "coverage_80", "coverage_95"),
    ]


scores = Table(
    "scores",
    metadata,
    make_key_column("series_id"),
    make_key_column("model"),
    make_key_column("kind"),
    make_key_column("horizon", Integer),
    make_key_column("score_window"),
    *_make_score_columns(),
    make_stamp_column(),
)

edition_scores = Table(
    "edition_scores",
    metadata,
    make_key_column("series_id"),
    make_key_column("edition"),
    make_key_column("model"),
    make_key_column("kind"),
    make_key_column("horizon", Integer),
    make_key_column("score_window"),
    *_make_score_columns(),
    make_stamp_column(),
)

monthly_scores = Table(
    "monthly_scores",
    metadata,
    make_key_column("series_id"),
    make_key_column("kind"),
    make_key_column("months_ahead", Integer),
    *_make_score_columns(),
    make_stamp_column(),
)


# `month` is that of the target date.
score_history = Table(
    "score_history",
    metadata,
    make_key_column("series_id"),
    make_key_column("month", Date),
    make_key_column("model"),
    make_key_column("kind"),
    make_key_column("horizon", Integer),
    *make_required_columns(Integer, "n"),
    *make_nullable_columns(Double, "mse", "mae", "mse_ratio", "hit_rate"),
    *make_nullable_columns(Double, "pinball", "coverage_80", "coverage_95"),
    make_stamp_column(),
)
