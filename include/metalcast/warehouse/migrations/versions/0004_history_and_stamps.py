"""The time of each row's last change, the history of runs and incidents, and what explains them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from metalcast import clock

revision = "0004"
down_revision = "0003"

_STAMPED = """series sessions disruptions skipped_sessions deliveries prices quarantine validations
vintages past_months scores edition_scores monthly_scores series_state faults past_periods
spend_vintages past_spend changes"""


def upgrade() -> None:
    now = clock.get_now()
    stamp = int(now.timestamp() * 1000)
    _stamps(stamp)
    _series()
    _explanations()
    _score_history()
    _history()
    op.execute(
        sa.text(
            "INSERT INTO incidents "
            "(incident_id, series_id, is_alert, topic, subject, message, began_at, stamp) "
            "SELECT row_number() OVER (ORDER BY series_id, kind, subject), series_id, FALSE, kind, "
            "subject, message, :now, stamp FROM faults"
        ).bindparams(sa.bindparam("now", now.replace(tzinfo=None, microsecond=0), sa.DateTime))
    )


def _keys(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name in names.split()]


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _create_stamped(name: str, *columns: Any) -> None:
    op.create_table(name, *columns, *_required(sa.BigInteger, "stamp"))


def _stamps(now: int) -> None:
    last = op.create_table("last_stamp", *_keys(sa.BigInteger, "milliseconds"))
    op.bulk_insert(last, [{"milliseconds": now}])
    _create_stamped("removals", *_keys(sa.Text, "table_name series_id"))
    # A constant default rewrites no row, in either database.
    for table in _STAMPED.split():
        default = sa.text(str(now))
        op.add_column(
            table, sa.Column("stamp", sa.BigInteger, nullable=False, server_default=default)
        )


def _series() -> None:
    for column in _optional(sa.Text, "fixing_time timezone"):
        op.add_column("series", column)
    op.execute("DELETE FROM properties WHERE name = 'catalog_key'")


def _explanations() -> None:
    _create_stamped(
        "models",
        *_keys(sa.Text, "model"),
        *_required(sa.Text, "description"),
        *_required(sa.Boolean, "is_blended is_on_trial is_enabled"),
    )
    _create_stamped(
        "training",
        *_keys(sa.Text, "series_id model"),
        *_keys(sa.Date, "quarter"),
        *_keys(sa.Integer, "horizon"),
        *_required(sa.Text, "fit_key"),
        *_optional(sa.Double, "kept_share"),
    )
    _create_stamped(
        "decompositions",
        *_keys(sa.Text, "series_id"),
        *_required(sa.Date, "origin_date"),
        *_required(sa.Integer, "components"),
        *_required(sa.Text, "inputs_key"),
    )
    op.create_table(
        "decomposed_prices",
        *_keys(sa.Text, "series_id"),
        *_keys(sa.Date, "price_date"),
        *(sa.Column(f"component_{number}", sa.Double) for number in range(1, 12)),
    )


def _score_history() -> None:
    _create_stamped(
        "score_history",
        *_keys(sa.Text, "series_id"),
        *_keys(sa.Date, "month"),
        *_keys(sa.Text, "model kind"),
        *_keys(sa.Integer, "horizon"),
        *_required(sa.Integer, "n"),
        *_optional(sa.Double, "mse mae mse_ratio hit_rate pinball coverage_80 coverage_95"),
    )


def _history() -> None:
    _create_stamped(
        "runs",
        *_keys(sa.Text, "run_id"),
        *_required(sa.Text, "kind edition outcome"),
        *_required(sa.Date, "as_of_date"),
        *_required(sa.DateTime, "started_at"),
        *_required(sa.Integer, "first_vintage_id"),
        *_optional(sa.DateTime, "ended_at"),
        *_optional(sa.Integer, "series_published series_failed"),
        *_optional(sa.Text, "message"),
    )
    _create_stamped(
        "incidents",
        *_keys(sa.Integer, "incident_id"),
        *_optional(sa.Text, "series_id"),
        *_required(sa.Boolean, "is_alert"),
        *_required(sa.Text, "topic subject message"),
        *_required(sa.DateTime, "began_at"),
        *_optional(sa.DateTime, "ended_at"),
    )
    op.create_index("open_incidents", "incidents", ["ended_at"])
