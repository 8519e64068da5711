"""The history of faults and alerts. An open incident has no `ended_at`."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, select

from metalcast.warehouse.bulk_write import get_next_id, insert_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema.tables import incidents


class Incident(NamedTuple):
    """Identifies an open incident. The field names are columns of the `incidents` table."""

    series_id: str | None  # None for the whole run, or for spend
    is_alert: bool
    topic: str  # an `AlertTopic` value for an alert, and a `FaultKind` value otherwise
    subject: str  # the alert's name, or the fault's subject


def read_open_alerts(connection: Connection) -> list[Incident]:
    return [incident for incident in _read_open_incidents(connection) if incident.is_alert]


def record_incidents(
    connection: Connection, messages: Mapping[Incident, str], ended: Collection[Incident]
) -> None:
    """Open each incident in `messages`, and close those in `ended`.

    An incident that is already open gets the new message and keeps its `began_at`.
    """
    open_incidents, now = _read_open_incidents(connection), get_utc_timestamp()
    for incident, (incident_id, stored_message) in open_incidents.items():
        update = incidents.update().filter_by(incident_id=incident_id)
        if incident in ended:
            connection.execute(update.values(ended_at=now))
        elif messages.get(incident, stored_message) != stored_message:
            connection.execute(update.values(message=messages[incident]))
    if new_incidents := [incident for incident in messages if incident not in open_incidents]:
        first_id = get_next_id(connection, incidents.c.incident_id)
        rows = [
            incident._asdict()
            | {"incident_id": incident_id, "message": messages[incident], "began_at": now}
            for incident_id, incident in enumerate(new_incidents, first_id)
        ]
        insert_rows(connection, incidents, rows)


def _read_open_incidents(connection: Connection) -> dict[Incident, tuple[int, str]]:
    """Return the id and message of each open incident."""
    columns = incidents.c["incident_id", "message", *Incident._fields]
    query = select(*columns).where(incidents.c.ended_at.is_(None))
    return {
        Incident(*fields): (incident_id, message)
        for incident_id, message, *fields in connection.execute(query)
    }
