"""When each row last changed, which the views show as `updated_at`.

A stamp is a time in milliseconds since 1970, taken once per transaction while it holds the write
lock, and always greater than the previous one. Stamps therefore increase in commit order even if
the clock goes back, and a snapshot that contains one contains all smaller ones.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Table, select

from metalcast import clock
from metalcast.warehouse.schema.columns import make_key_column, make_required_columns, metadata

STAMP = "stamp"

# One row: the stamp of the latest write transaction.
last_stamp = Table("last_stamp", metadata, make_key_column("milliseconds", BigInteger))

# The stamp of each table's last deletion, for the views that outer-join that table.
removals = Table(
    "removals",
    metadata,
    make_key_column("table_name"),
    make_key_column("series_id"),
    *make_required_columns(BigInteger, STAMP),
)


def make_stamp_column() -> Column[Any]:
    """Define a column that each insert and update sets to the transaction's stamp."""

    def get_default_stamp(context: Any) -> int:
        return get_transaction_stamp(context.root_connection)

    return Column(
        STAMP, BigInteger, nullable=False, default=get_default_stamp, onupdate=get_default_stamp
    )


def get_transaction_stamp(connection: Connection) -> int:
    transaction = connection.get_transaction()
    stamped_transaction, milliseconds = connection.info.get(STAMP, (None, 0))
    if stamped_transaction is not transaction:
        previous_stamp = connection.execute(select(last_stamp)).scalar_one()
        milliseconds = max(int(clock.get_now().timestamp() * 1000), previous_stamp + 1)
        connection.execute(last_stamp.update().values(milliseconds=milliseconds))
        connection.info[STAMP] = transaction, milliseconds
    return int(milliseconds)
