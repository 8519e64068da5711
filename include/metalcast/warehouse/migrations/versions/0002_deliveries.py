"""Deliveries that can be undone, withdrawn vintages, editions, and alerts per receiver."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _drop_sqlite_views()
    _alerts_per_receiver()
    _deliveries()
    _gaps()
    _vintages()
    _editions()
    # Every key has changed, so no cached result can be found again.
    op.execute("DELETE FROM cache")
    op.execute("DELETE FROM properties WHERE name = 'catalog_key'")


def _drop_sqlite_views() -> None:
    """SQLite checks them all at each change to a table. They are installed again afterwards."""
    if op.get_bind().dialect.name == "sqlite":
        views = "series prices price_revisions quarantine validations vintages forecasts latest"
        views += " components weights monthly_vintages monthly scores monthly_scores status"
        for name in views.split():
            op.execute(f"DROP VIEW IF EXISTS bi_{name}")


def _add(table: str, name: str, kind: Any, default: str | None = None) -> None:
    """With a default, the column is required."""
    filling = sa.text(default) if default else None
    op.add_column(table, sa.Column(name, kind, nullable=not default, server_default=filling))


def _key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _deliveries() -> None:
    op.create_table(
        "deliveries",
        _key("series_id"),
        _key("batch", sa.Integer),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("is_vouched", sa.Boolean, nullable=False),
        sa.Column("undone_at", sa.DateTime),
        sa.Column("restated", sa.LargeBinary),
    )
    # Only an import names its file.
    op.execute(
        "INSERT INTO deliveries (series_id, batch, kind, is_vouched) "
        "SELECT series_id, batch, CASE WHEN max(rank) = 2 THEN 'decision' "
        "WHEN max(note) IS NOT NULL THEN 'import' ELSE 'fetch' END, FALSE "
        "FROM observations GROUP BY series_id, batch"
    )
    _add("series_state", "revision", sa.Integer)
    _add("series_state", "unjudged_from", sa.Date)
    _add("series_state", "unaudited_from", sa.Date)
    _add("series_state", "rules_key", sa.Text)
    op.execute(
        "UPDATE series_state SET revision = "
        "(SELECT max(batch) FROM deliveries WHERE series_id = series_state.series_id)"
    )
    _add("quarantine", "may_be_real", sa.Boolean, "FALSE")


def _gaps() -> None:
    _add("sessions", "is_certain", sa.Boolean, "TRUE")
    op.create_table("skipped_sessions", _key("series_id"), _key("session_date", sa.Date))
    _add("finished_periods", "times_asked", sa.Integer, "1")
    _add("finished_periods", "asked_on", sa.Date)
    op.alter_column("past_months", "average", new_column_name="forecast")
    for name in ("lo_80", "hi_80", "lo_95", "hi_95"):
        _add("past_months", name, sa.Double, "0")
        op.execute(f"UPDATE past_months SET {name} = forecast")


def _vintages() -> None:
    for name in ("budgets_key", "lacks"):
        _add("vintages", name, sa.Text, "''")
    for name in ("is_full", "is_withdrawn"):
        _add("vintages", name, sa.Boolean, "FALSE")
    op.execute("UPDATE vintages SET is_full = TRUE WHERE substr(inputs_key, 33, 5) = '/full'")
    op.execute(
        "UPDATE vintages SET is_withdrawn = TRUE WHERE NOT EXISTS (SELECT 1 FROM prices "
        "WHERE prices.series_id = vintages.series_id AND price_date = origin_date "
        "AND price = origin_price AND known_from = origin_date)"
    )
    op.drop_column("series_state", "outlook")
    op.execute(
        "UPDATE series_state SET latest_vintage_id = (SELECT id FROM vintages "
        "WHERE series_id = series_state.series_id AND model = 'headline' AND is_full "
        "AND NOT is_withdrawn ORDER BY origin_date DESC, kind = 'live' DESC, id DESC LIMIT 1)"
    )
    op.execute(
        "UPDATE series_state SET "
        "last_origin_date = (SELECT origin_date FROM vintages WHERE id = latest_vintage_id), "
        "first_open_month = "
        "(SELECT min(month) FROM monthly_forecasts WHERE vintage_id = latest_vintage_id)"
    )


def _editions() -> None:
    _add("vintages", "edition", sa.Text, "'evening'")
    _add("vintages", "newest_price_at", sa.DateTime)
    _add("vintages", "quote_id", sa.Text)
    _add("vintages", "quote_date", sa.Date)
    _add("vintages", "quote_price", sa.Double)
    measures = "mse mae r2 mse_ratio hit_rate p_value pinball coverage_80 coverage_95"
    op.create_table(
        "edition_scores",
        *map(_key, ("series_id", "edition", "model", "kind")),
        _key("horizon", sa.Integer),
        _key("score_window"),
        sa.Column("n", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double) for name in measures.split()),
    )
    columns = ", ".join(f"series_id model kind horizon score_window n {measures}".split())
    op.execute(
        f"INSERT INTO edition_scores (edition, {columns}) SELECT 'evening', {columns} FROM scores"
    )


def _alerts_per_receiver() -> None:
    sent = op.get_bind().execute(sa.text("SELECT series_id, condition FROM sent_alerts")).all()
    op.drop_table("sent_alerts")
    table = op.create_table(
        "sent_alerts",
        *(
            sa.Column(name, sa.Text, primary_key=True)
            for name in ("series_id", "receiver", "condition")
        ),
    )
    op.bulk_insert(table, [row._asdict() | {"receiver": ""} for row in sent])
