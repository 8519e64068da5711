"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cache",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("dated", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("checksum", sa.BigInteger(), nullable=False),
        sa.Column("written_on", sa.Date(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "kind", "dated", "key"),
    )
    op.create_table(
        "disruptions",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("session_date", sa.Date(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("series_id", "session_date"),
    )
    op.create_table(
        "faults",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "kind", "subject"),
    )
    op.create_table(
        "finished_periods",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("feed", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("period", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("series_id", "feed", "period"),
    )
    op.create_table(
        "imported_series",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("entry", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "monthly_scores",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("months_ahead", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("mse", sa.Double(), nullable=True),
        sa.Column("mae", sa.Double(), nullable=True),
        sa.Column("r2", sa.Double(), nullable=True),
        sa.Column("mse_ratio", sa.Double(), nullable=True),
        sa.Column("hit_rate", sa.Double(), nullable=True),
        sa.Column("p_value", sa.Double(), nullable=True),
        sa.Column("pinball", sa.Double(), nullable=True),
        sa.Column("coverage_80", sa.Double(), nullable=True),
        sa.Column("coverage_95", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("series_id", "kind", "months_ahead"),
    )
    op.create_table(
        "observations",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("batch", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("price_date", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("price", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("recorded_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "batch", "price_date", "price"),
    )
    op.create_table(
        "past_months",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("month", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("sessions_total", sa.Integer(), nullable=False),
        sa.Column("sessions_fixed", sa.Integer(), nullable=False),
        sa.Column("average", sa.Double(), nullable=False),
        sa.Column("average_so_far", sa.Double(), nullable=True),
        sa.Column("actual", sa.Double(), nullable=True),
        sa.Column("budget_price", sa.Double(), nullable=True),
        sa.Column("p_above_budget", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("series_id", "month"),
    )
    op.create_table(
        "prices",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("price_date", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("price", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("known_from", sa.Date(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "price_date"),
    )
    op.create_table(
        "properties",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "quarantine",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("price_date", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("price", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("needs_review", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "price_date", "price"),
    )
    op.create_table(
        "scores",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("horizon", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("score_window", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("n", sa.Integer(), nullable=False),
        sa.Column("mse", sa.Double(), nullable=True),
        sa.Column("mae", sa.Double(), nullable=True),
        sa.Column("r2", sa.Double(), nullable=True),
        sa.Column("mse_ratio", sa.Double(), nullable=True),
        sa.Column("hit_rate", sa.Double(), nullable=True),
        sa.Column("p_value", sa.Double(), nullable=True),
        sa.Column("pinball", sa.Double(), nullable=True),
        sa.Column("coverage_80", sa.Double(), nullable=True),
        sa.Column("coverage_95", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("series_id", "model", "kind", "horizon", "score_window"),
    )
    op.create_table(
        "sent_alerts",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("condition", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("series_id", "condition"),
    )
    op.create_table(
        "series",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("unit", sa.Text(), nullable=False),
        sa.Column("calendar", sa.Text(), nullable=False),
        sa.Column("is_simulated", sa.Boolean(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("allowed_lag", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "series_state",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("validated_key", sa.Text(), nullable=True),
        sa.Column("failure", sa.Text(), nullable=True),
        sa.Column("degradation", sa.Text(), nullable=True),
        sa.Column("last_price_date", sa.Date(), nullable=True),
        sa.Column("last_origin_date", sa.Date(), nullable=True),
        sa.Column("first_open_month", sa.Date(), nullable=True),
        sa.Column("latest_vintage_id", sa.Integer(), nullable=True),
        sa.Column("last_success_at", sa.DateTime(), nullable=True),
        sa.Column("outlook", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("series_id"),
    )
    op.create_table(
        "sessions",
        sa.Column("calendar", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("session_date", sa.Date(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("calendar", "session_date"),
    )
    op.create_table(
        "validations",
        sa.Column("series_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("expectation", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("success", sa.Boolean(), nullable=False),
        sa.Column("rows_checked", sa.Integer(), nullable=False),
        sa.Column("rows_failed", sa.Integer(), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("series_id", "expectation"),
    )
    op.create_table(
        "vintages",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("series_id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("inputs_key", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("origin_date", sa.Date(), nullable=False),
        sa.Column("as_of_date", sa.Date(), nullable=False),
        sa.Column("origin_price", sa.Double(), nullable=False),
        sa.Column("issued_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "vintages_by_origin",
        "vintages",
        ["series_id", "origin_date", "model", "kind"],
        unique=False,
    )
    op.create_table(
        "components",
        sa.Column("vintage_id", sa.Integer(), nullable=False),
        sa.Column("component", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("horizon", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("log_return", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["vintage_id"],
            ["vintages.id"],
        ),
        sa.PrimaryKeyConstraint("vintage_id", "component", "horizon"),
    )
    op.create_table(
        "forecasts",
        sa.Column("vintage_id", sa.Integer(), nullable=False),
        sa.Column("horizon", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("target_date", sa.Date(), nullable=False),
        sa.Column("forecast", sa.Double(), nullable=False),
        sa.Column("lo_80", sa.Double(), nullable=True),
        sa.Column("hi_80", sa.Double(), nullable=True),
        sa.Column("lo_95", sa.Double(), nullable=True),
        sa.Column("hi_95", sa.Double(), nullable=True),
        sa.Column("is_late", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["vintage_id"],
            ["vintages.id"],
        ),
        sa.PrimaryKeyConstraint("vintage_id", "horizon"),
    )
    op.create_table(
        "monthly_forecasts",
        sa.Column("vintage_id", sa.Integer(), nullable=False),
        sa.Column("month", sa.Date(), autoincrement=False, nullable=False),
        sa.Column("sessions_total", sa.Integer(), nullable=False),
        sa.Column("sessions_fixed", sa.Integer(), nullable=False),
        sa.Column("forecast", sa.Double(), nullable=False),
        sa.Column("no_change", sa.Double(), nullable=False),
        sa.Column("lo_80", sa.Double(), nullable=False),
        sa.Column("hi_80", sa.Double(), nullable=False),
        sa.Column("lo_95", sa.Double(), nullable=False),
        sa.Column("hi_95", sa.Double(), nullable=False),
        sa.Column("average_so_far", sa.Double(), nullable=True),
        sa.Column("budget_price", sa.Double(), nullable=True),
        sa.Column("p_above_budget", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["vintage_id"],
            ["vintages.id"],
        ),
        sa.PrimaryKeyConstraint("vintage_id", "month"),
    )
    op.create_table(
        "weights",
        sa.Column("vintage_id", sa.Integer(), nullable=False),
        sa.Column("horizon", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["vintage_id"],
            ["vintages.id"],
        ),
        sa.PrimaryKeyConstraint("vintage_id", "horizon", "model"),
    )
