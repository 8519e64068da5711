"""Recording runs in `bi_runs`, and their alerts in `bi_incidents`."""

from collections.abc import Sequence

from sqlalchemy import Connection

from metalcast.domain.faults import AlertTopic
from metalcast.monitoring.alerts.conditions import PIPELINE_ID, SPEND_ID, AlertState
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.stores.alerts import parse_alert_keys
from metalcast.warehouse.stores.incidents import Incident, read_open_alerts, record_incidents
from metalcast.warehouse.stores.runs import RunDescription, add_run, end_run, has_run


def record_start(warehouse: Warehouse, run: RunDescription) -> None:
    """Record the start of `run`. Every task of a DAG run calls this; only the first one writes."""
    with warehouse.begin_read() as connection:
        if has_run(connection, run.run_id):
            return
    with warehouse.begin_write() as connection:
        add_run(connection, run)


def record_end(
    connection: Connection,
    run: RunDescription,
    failures: Sequence[str],
    failed_series_count: int | None = None,
) -> None:
    """Record the end of `run`, and its start too if it failed before recording that."""
    add_run(connection, run)
    end_run(connection, run.run_id, " ".join(failures) or None, failed_series_count)


def record_alerts(connection: Connection, state: AlertState) -> None:
    """Open an incident for each active alert of `state`, and close those that have ended."""
    messages = {}
    for key, alert in state.active_alerts.items():
        series_id = None if key.series_id in (PIPELINE_ID, SPEND_ID) else key.series_id
        messages[Incident(series_id, True, key.topic.value, key.name)] = alert.cause
    ended = [incident for incident in read_open_alerts(connection) if _has_ended(incident, state)]
    record_incidents(connection, messages, ended)


def _has_ended(incident: Incident, state: AlertState) -> bool:
    default_id = SPEND_ID if incident.topic == AlertTopic.SPEND_FAILED else PIPELINE_ID
    keys = parse_alert_keys([(incident.series_id or default_id, incident.subject)])
    return any(map(state.has_ended, keys))
