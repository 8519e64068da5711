"""A key-value store of JSON properties of the whole warehouse."""

from typing import Any

from sqlalchemy import Connection, select

from metalcast.warehouse.bulk_write import upsert_rows
from metalcast.warehouse.schema.tables import properties


def read_property(connection: Connection, name: str) -> Any:
    return connection.scalar(select(properties.c.value).where(properties.c.name == name))


def write_property(connection: Connection, name: str, value: object) -> None:
    upsert_rows(connection, properties, [{"name": name, "value": value}])
