"""Views of runs and incidents."""

from sqlalchemy import select

from metalcast.warehouse.bi.view import View, add_updated_at, select_table
from metalcast.warehouse.schema import tables

_runs_query = select(
    *tables.runs.c["run_id", "kind", "as_of_date", "edition", "started_at", "ended_at", "outcome"],
    *tables.runs.c["series_published", "series_failed", "message"],
)

VIEWS = {
    "bi_runs": View(
        "One row per run or backtest, in Airflow or by command.",
        ("run_id",),
        add_updated_at(_runs_query, tables.runs),
    ),
    "bi_incidents": View(
        "One row per fault or alert, from when it began until it ended.",
        ("incident_id",),
        select_table(tables.incidents),
    ),
}
