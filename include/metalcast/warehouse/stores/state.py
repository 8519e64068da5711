"""Each series' current state and its open faults."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from metalcast.domain.faults import FAULT_CATALOG, SOURCE_FAULTS, Fault, FaultKind, SeriesState
from metalcast.warehouse.bulk_write import replace_rows, upsert_rows
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.incidents import Incident, record_incidents

# Built once, because a run executes them hundreds of times.
_FAULTS_QUERY = select(*tables.faults.c[*Fault._fields]).filter_by(series_id=bindparam("series"))
_STATE_QUERY = select(tables.series_state).filter_by(series_id=bindparam("series"))


def read_faults(connection: Connection, series_id: str) -> list[Fault]:
    rows = connection.execute(_FAULTS_QUERY, {"series": series_id})
    return sorted(Fault(FaultKind(kind), subject, message) for kind, subject, message in rows)


def read_source_failure(connection: Connection, series_id: str) -> str | None:
    """Return the error of the series' last fetch, or None if that fetch succeeded."""
    faults = read_faults(connection, series_id)
    return next((fault.message for fault in faults if fault.kind in SOURCE_FAULTS), None)


def set_fault(
    connection: Connection, series_id: str, kind: FaultKind, message: str | None, subject: str = ""
) -> None:
    """Record the fault of this `kind` and `subject`, or clear it if `message` is empty or None."""
    old_faults = read_faults(connection, series_id)
    new_faults = [fault for fault in old_faults if (fault.kind, fault.subject) != (kind, subject)]
    if message:
        new_faults = sorted([*new_faults, Fault(kind, subject, message)])
    _replace_faults(connection, series_id, old_faults, new_faults)


def retain_faults(
    connection: Connection, series_id: str, kind: FaultKind, subjects: Collection[str]
) -> None:
    """Clear the faults of this `kind` whose subject is not in `subjects`."""
    old_faults = read_faults(connection, series_id)
    new_faults = [fault for fault in old_faults if fault.kind != kind or fault.subject in subjects]
    _replace_faults(connection, series_id, old_faults, new_faults)


def read_state(connection: Connection, series_id: str) -> Row[Any]:
    return connection.execute(_STATE_QUERY, {"series": series_id}).one()


def update_state(connection: Connection, series_id: str, **values: object) -> None:
    upsert_rows(connection, tables.series_state, [values], series_id=series_id)


def read_states(connection: Connection) -> dict[str, Row[Any]]:
    return {row.series_id: row for row in connection.execute(select(tables.series_state))}


def _replace_faults(
    connection: Connection, series_id: str, old_faults: list[Fault], new_faults: list[Fault]
) -> None:
    """Write `new_faults`, their summaries for `bi_status` and their incidents, if they differ."""
    if new_faults == old_faults:
        return
    rows = [fault._asdict() | {"kind": fault.kind.value} for fault in new_faults]
    replace_rows(connection, tables.faults, rows, series_id=series_id)
    update_state(
        connection,
        series_id,
        failure=_join_messages(new_faults, SeriesState.FAILED),
        degradation=_join_messages(new_faults, SeriesState.DEGRADED),
    )
    old_incidents, new_incidents = (
        {Incident(series_id, False, kind.value, subject): text for kind, subject, text in faults}
        for faults in (old_faults, new_faults)
    )
    record_incidents(connection, new_incidents, old_incidents.keys() - new_incidents.keys())


def _join_messages(faults: list[Fault], state: SeriesState) -> str | None:
    """Join the distinct messages of the `faults` that cause `state`, most severe first."""
    kinds = [kind for kind, spec in FAULT_CATALOG.items() if spec.state == state]
    messages = [fault.message for kind in kinds for fault in faults if fault.kind == kind]
    return " ".join(dict.fromkeys(messages)) or None
