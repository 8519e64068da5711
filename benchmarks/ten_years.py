"""A home with ten years of nightly runs, synthesised by copying a default home's latest run."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.homes import run_metalcast
from benchmarks.markets import SimulatedMarkets
from metalcast.warehouse.connection import SQLITE_FILE
from metalcast.warehouse.schema import tables

_SESSION_COUNT = 2520
_VINTAGE_TABLES = "vintages forecasts components weights monthly_forecasts forwards"
_SPEND_TABLES = "spend_vintages spend_exposures spend_sources spend_forecasts"


def build_ten_year_home(source: SimulatedMarkets, home: Path) -> SimulatedMarkets:
    """Copy `source` to `home`, and add deliveries, three full editions and spend per past night."""
    shutil.copytree(source.home, home)
    markets = SimulatedMarkets(home)
    with closing(sqlite3.connect(home / SQLITE_FILE)) as database, database:
        last_id, latest_origin = database.execute(
            "SELECT max(id), max(origin_date) FROM vintages"
        ).fetchone()
        past_days = [str(day) for day in markets.days if str(day) < latest_origin][-_SESSION_COUNT:]
        database.execute("CREATE TEMP TABLE nights (day)")
        database.executemany("INSERT INTO nights VALUES (?)", zip(past_days))
        is_latest_live = f"origin_date = '{latest_origin}' AND kind = 'live'"
        _copy_rows(database, _VINTAGE_TABLES.split(), is_latest_live, last_id, latest_origin)
        # Numbered below the real ones, since the spend with the highest number is the one served.
        _copy_rows(
            database,
            _SPEND_TABLES.split(),
            f"origin_date = '{latest_origin}'",
            -(10**6),
            latest_origin,
        )
        _split_deliveries_by_day(database, past_days[0])
    # One run, to score the copied vintages.
    markets.store_next_delivery()
    run_metalcast(home, "run", "--no-fetch")
    return markets


def _copy_rows(
    database: sqlite3.Connection,
    table_names: list[str],
    condition: str,
    after_id: int,
    latest_origin: str,
) -> None:
    """Copy, per night, the rows of the first table that meet `condition`, and their child rows."""
    database.execute(
        "CREATE TEMP TABLE copies AS SELECT ? + row_number() OVER (ORDER BY day, id) AS copy, "
        "id AS original, day, (julianday(day) - julianday(origin_date)) || ' days' AS shift "
        f"FROM nights, {table_names[0]} WHERE {condition}",
        [after_id],
    )
    expressions = dict.fromkeys(("id", "vintage_id", "spend_id"), "copy")
    expressions |= {"origin_date": "day", "as_of_date": "day", "run_id": "'run__' || day"}
    expressions |= {"target_date": "date(target_date, shift)", "quote_id": "NULL"}
    # A copy is withdrawn unless its origin price is that day's price.
    price = (
        "(SELECT price FROM prices p WHERE p.series_id = vintages.series_id AND price_date = day)"
    )
    expressions["month"] = (
        "date(day, 'start of month', "
        f"round((julianday(month) - julianday('{latest_origin}', 'start of month')) / 30.44) "
        "|| ' months')"
    )
    for name in table_names:
        columns = tables.metadata.tables[name].c.keys()
        expressions["origin_price"] = price if name == "vintages" else "origin_price"
        database.execute(
            f"INSERT INTO {name} ({', '.join(columns)}) "
            f"SELECT {', '.join(expressions.get(column, column) for column in columns)} "
            f"FROM copies CROSS JOIN {name} ON {columns[0]} = original"
        )
    database.execute("DROP TABLE copies")


def _split_deliveries_by_day(database: sqlite3.Connection, first_day: str) -> None:
    database.execute(
        "UPDATE observations SET batch = julianday(price_date) + 0.5 WHERE price_date >= ?",
        [first_day],
    )
    database.execute(
        "INSERT OR IGNORE INTO deliveries (series_id, batch, kind, is_vouched, stamp) "
        "SELECT series_id, batch, 'fetch', FALSE, 0 FROM observations"
    )
