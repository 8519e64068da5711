"""The open alerts that each receiver has been sent."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from metalcast.domain.faults import AlertTopic
from metalcast.warehouse.bulk_write import upsert_rows
from metalcast.warehouse.schema.tables import sent_alerts

# The receiver id of rows from warehouse format 0001, which recorded an alert once for all.
ALL_RECEIVERS = ""


class AlertKey(NamedTuple):
    """Identifies one alert condition. It is stored as `series_id` and `name`."""

    series_id: str
    topic: AlertTopic
    # Distinguishes the conditions of one topic and series, such as " on 2024-08-13".
    suffix: str = ""

    @property
    def name(self) -> str:
        return f"{self.topic}{self.suffix}"


def parse_alert_keys(rows: Iterable[Sequence[str]]) -> set[AlertKey]:
    """Convert stored (series id, name) pairs to keys. Names of unknown topics are dropped."""
    return {
        AlertKey(series_id, topic, name.removeprefix(topic))
        for series_id, name in rows
        for topic in AlertTopic
        if name.startswith(topic)
    }


def read_sent_alerts(connection: Connection, receiver_id: str) -> set[AlertKey]:
    query = select(*sent_alerts.c["series_id", "condition"]).filter_by(receiver=receiver_id)
    return parse_alert_keys(connection.execute(query))


def add_sent_alerts(connection: Connection, receiver_id: str, keys: Collection[AlertKey]) -> None:
    upsert_rows(connection, sent_alerts, [_build_row(receiver_id, key) for key in keys])


def remove_sent_alerts(
    connection: Connection, receiver_id: str, keys: Collection[AlertKey]
) -> None:
    for key in keys:
        connection.execute(sent_alerts.delete().filter_by(**_build_row(receiver_id, key)))


def expand_shared_sent_alerts(connection: Connection, receiver_ids: Collection[str]) -> None:
    """Replace each row of `ALL_RECEIVERS` with one row per receiver."""
    keys = read_sent_alerts(connection, ALL_RECEIVERS)
    for receiver_id in receiver_ids:
        add_sent_alerts(connection, receiver_id, keys)
    remove_sent_alerts(connection, ALL_RECEIVERS, keys)


def _build_row(receiver_id: str, key: AlertKey) -> dict[str, str]:
    return {"series_id": key.series_id, "receiver": receiver_id, "condition": key.name}
