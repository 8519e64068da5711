"""Recomputation of spend and `bi_changes` after a change in headlines, prices or settings."""

import traceback
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from metalcast.arrays import compute_fingerprint
from metalcast.fingerprints import fingerprint_code
from metalcast.home import Home
from metalcast.spend.change_rows import compute_series_changes, compute_spend_changes
from metalcast.spend.market_snapshot import MarketSnapshot
from metalcast.spend.valuation import compute_spend
from metalcast.warehouse.bi.spend import build_spend_states_query
from metalcast.warehouse.bulk_write import get_next_id, replace_rows
from metalcast.warehouse.schema import tables
from metalcast.warehouse.schema.change_tracking import get_transaction_stamp
from metalcast.warehouse.stores.headlines import StoredHeadline
from metalcast.warehouse.stores.properties import read_property, write_property
from metalcast.warehouse.stores.spend import (
    add_spend,
    read_latest_spend_vintage,
    write_spend_changes,
    write_spend_failure,
)
from metalcast.warehouse.stores.state import read_states

_INPUTS_KEY_PROPERTY = "restated_key"


def refresh_spend(connection: Connection, home: Home) -> None:
    """Update `bi_changes`, and store a spend vintage if it differs from the latest.

    If spend fails, the latest vintage stays and the failure is recorded instead of raised.
    """
    inputs_key = _compute_inputs_key(connection, home)
    if read_property(connection, _INPUTS_KEY_PROPERTY) == inputs_key or home.settings.is_outdated():
        return
    snapshot = MarketSnapshot(connection, home)
    headlines = snapshot.read_headlines()
    changes = [
        row for headline in headlines.values() for row in compute_series_changes(snapshot, headline)
    ]
    replace_rows(connection, tables.changes, changes, subject_type="series")
    failure = home.find_spend_settings_error() or _try_issue_spend(snapshot, headlines)
    write_spend_failure(connection, failure)
    # After a failure the next call tries again, even with the same inputs.
    write_property(connection, _INPUTS_KEY_PROPERTY, "" if failure else inputs_key)


def _try_issue_spend(
    snapshot: MarketSnapshot, headlines: Mapping[str, StoredHeadline]
) -> str | None:
    """Write spend and its changes atomically. Return the failure message, or None on success."""
    connection, book = snapshot.connection, snapshot.home.settings.book
    # The transaction's timestamp is cached, so a rollback to the savepoint must not undo it.
    get_transaction_stamp(connection)
    try:
        with connection.begin_nested():
            spend = compute_spend(snapshot, book, headlines)
            latest_vintage = read_latest_spend_vintage(connection)
            if is_new := spend.inputs_key != (latest_vintage.inputs_key if latest_vintage else ""):
                add_spend(connection, spend, build_spend_states_query())
            write_spend_changes(
                connection, compute_spend_changes(snapshot, book, headlines), is_new
            )
    except OperationalError, connection.dialect.loaded_dbapi.OperationalError:
        raise  # The database failed, and the enclosing transaction may be lost.
    except Exception as error:
        # The exception's own message may quote an amount.
        *_, frame = traceback.extract_tb(error.__traceback__)
        return (
            f"Spend was not updated: computing it raised {type(error).__name__} in {frame.name} "
            f"({Path(frame.filename).name}, line {frame.lineno}). Run `metalcast run` to try "
            "again, and report this message as a bug if it recurs."
        )
    return None


def _compute_inputs_key(connection: Connection, home: Home) -> str:
    states = read_states(connection)
    return compute_fingerprint(
        fingerprint_code("spend.refresh"),
        home.settings.model_dump_json(include={"spend", "exposures", "spend_errors"}),
        home.settings.forecast.paths,
        home.catalog.series,
        sorted(
            (name, state.latest_vintage_id, state.validated_key) for name, state in states.items()
        ),
        get_next_id(connection, tables.vintages.c.id),
    )
