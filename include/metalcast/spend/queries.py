"""Reading spend: the rows of `bi_spend`, or the same rows recomputed as of an earlier day."""

from datetime import date
from typing import NamedTuple, cast

from sqlalchemy import Connection

from metalcast.domain.exchange_rates import RATE_ENTRIES, list_conversion_rates
from metalcast.domain.exposures import TOTAL, Book
from metalcast.domain.vintages import Rows
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.settings import SETTINGS_FILE_NAME
from metalcast.spend.market_snapshot import MarketSnapshot
from metalcast.spend.pricing_window import make_no_forecast_error
from metalcast.spend.rows import SpendRow
from metalcast.spend.valuation import compute_spend
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.bi.spend import build_spend_states_query
from metalcast.warehouse.bi.status import is_stale
from metalcast.warehouse.stores.spend import read_latest_spend_vintage


class IssuedSpend(NamedTuple):
    book: Book  # the settings that `rows` were computed from; the file may have changed since
    rows: list[SpendRow]
    changes: Rows  # of `bi_changes`
    # The exposures, and the total, that depend on a series or rate whose state is not ok.
    unhealthy_exposure_ids: set[str]
    failure: str | None = None  # why `rows` could not be updated


def read_latest_spend(connection: Connection) -> IssuedSpend:
    """Return the latest spend, which has no rows if none has been issued."""
    vintage = read_latest_spend_vintage(connection)
    return IssuedSpend(
        Book(**vintage.book) if vintage else Book(),
        cast(list[SpendRow], read_view(connection, "bi_spend")),
        read_view(connection, "bi_changes", subject_type="exposure"),
        {row.exposure_id for row in connection.execute(build_spend_states_query())},
    )


def read_spend(home: Home, as_of: date | None) -> IssuedSpend:
    """Return the latest spend, or that of `as_of`. Raise `MetalcastError` if there is none."""
    with home.warehouse.begin_read() as connection:
        if (latest := read_latest_spend(connection)).rows and as_of:
            return _compute_spend_as_of(connection, home, latest.book, as_of)
        failure = home.find_spend_failure(connection)
    if latest.rows:
        return latest._replace(failure=failure)
    if failure:
        raise MetalcastError(failure)
    raise MetalcastError(
        "There is no spend yet. `metalcast run` computes it."
        if home.settings.exposures
        else "There is no exposure. Add [exposures.NAME] to "
        f"{home.settings.home / SETTINGS_FILE_NAME}, as docs/spend.md shows, and then run "
        "`metalcast run`."
    )


def describe_unapplied_settings(home: Home, book: Book) -> str | None:
    """Return a warning if the settings file holds a valid book that differs from `book`."""
    settings = home.settings
    if settings.spend_errors or settings.book == book or not settings.is_configured:
        return None
    return (
        f"{SETTINGS_FILE_NAME} has changed since this spend was issued: `metalcast run` applies it."
    )


def _compute_spend_as_of(
    connection: Connection, home: Home, book: Book, as_of: date
) -> IssuedSpend:
    """Recompute the spend of `as_of` with that day's book, or with `book` if none was issued."""
    if (vintage := read_latest_spend_vintage(connection, as_of)) and vintage.inputs_key:
        book = Book(**vintage.book)
    snapshot = MarketSnapshot(connection, home, as_of)
    headlines = snapshot.read_headlines(as_of)
    if headlines.keys().isdisjoint(book.series_ids):
        raise make_no_forecast_error(book.series_ids[0], as_of)
    for series_id in sorted(home.catalog.series.keys() & book.series_ids):
        currency = home.catalog[series_id].currency
        if set(list_conversion_rates(currency, book.spend.currency)) - set(RATE_ENTRIES):
            raise MetalcastError(
                f"The spend of {as_of} buys {series_id}, whose currency is now {currency!r}, and "
                f"the ECB has no rate from that to {book.spend.currency}. Set `currency` under "
                f"[series.{series_id}] in {SETTINGS_FILE_NAME}, then run `metalcast run`."
            )
    spend = compute_spend(snapshot, book, headlines)
    shared_columns = {
        "origin_date": spend.origin_date,
        "as_of_date": spend.as_of_date,
        "edition": spend.edition,
    }
    source_states = {
        row["source_id"]: _describe_source_state(
            connection, row["source_id"], row["origin_date"], as_of
        )
        for row in spend.sources[TOTAL]
    }
    source_faults = {
        exposure_id: [message for row in sources if (message := source_states[row["source_id"]])]
        for exposure_id, sources in spend.sources.items()
    }
    rows = [
        row
        | shared_columns
        | {
            "detail": "; ".join(
                filter(None, (*source_faults[row["exposure_id"]], row.get("detail")))
            )
        }
        for row in spend.past + spend.forecasts
    ]
    return IssuedSpend(
        book,
        cast(list[SpendRow], rows),
        [],
        {exposure_id for exposure_id, messages in source_faults.items() if messages},
    )


def _describe_source_state(
    connection: Connection, source_id: str, origin_date: date | None, as_of: date
) -> str:
    """Return the `detail` of a series or rate on `as_of`; empty if its forecast is current."""
    if not origin_date:
        return f"{source_id} has no forecast"
    return f"{source_id} is stale" if is_stale(connection, source_id, origin_date, as_of) else ""
