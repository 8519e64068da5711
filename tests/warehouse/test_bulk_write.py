"""Change tracking and batching of the bulk writes, on both databases."""

from datetime import date, timedelta

from sqlalchemy import event, select

from metalcast.warehouse.bulk_write import replace_rows, upsert_rows
from metalcast.warehouse.schema import tables


def make_price_rows(*prices):
    days = (date(2000, 1, 1) + timedelta(index) for index in range(len(prices)))
    return [
        {"price_date": day, "price": price, "source": "file", "known_from": day}
        for day, price in zip(days, prices, strict=True)
    ]


def read_stamps(connection, table):
    return connection.scalars(select(table.c.stamp).order_by(*table.primary_key)).all()


def test_upsert_restamps_only_changed_rows(any_home):
    warehouse, stamps = any_home.opened.warehouse, []
    for rows in (make_price_rows(1, 2), make_price_rows(1, 3)):
        with warehouse.begin_write() as connection:
            upsert_rows(connection, tables.prices, rows, series_id="lme_zinc")
            stamps.append(read_stamps(connection, tables.prices))
    assert stamps[0][0] == stamps[0][1] == stamps[1][0] < stamps[1][1]


def test_upsert_treats_null_as_value(any_home):
    warehouse, stamps = any_home.opened.warehouse, []
    query = select(tables.series_state.c.stamp).filter_by(series_id="lme_zinc")
    for revision in (1, None, None):
        with warehouse.begin_write() as connection:
            row = {"series_id": "lme_zinc", "revision": revision}
            upsert_rows(connection, tables.series_state, [row])
            stamps.append(connection.scalar(query))
    assert stamps[0] < stamps[1] == stamps[2]


def test_large_upsert_is_sent_in_batches(any_home):
    statements = []
    with any_home.opened.warehouse.begin_write() as connection:
        event.listen(
            connection,
            "before_cursor_execute",
            lambda *arguments: statements.append(arguments[2]),
        )
        upsert_rows(connection, tables.prices, make_price_rows(*range(1500)), series_id="lme_zinc")
    assert len(statements) < 10
    # psycopg2's `executemany` would make one round trip per row.
    assert ("), (" in statements[-1]) == bool(any_home.url)


def test_each_deletion_advances_removal_stamp(any_home):
    warehouse, stamps = any_home.opened.warehouse, []
    query = select(tables.removals.c.stamp).filter_by(table_name="prices", series_id="lme_zinc")
    for prices in ((1, 2, 3), (1, 2), (1,)):
        with warehouse.begin_write() as connection:
            replace_rows(connection, tables.prices, make_price_rows(*prices), series_id="lme_zinc")
            stamps.append(connection.scalar(query))
    assert stamps[0] is None
    assert stamps[1] < stamps[2]
