"""Undo one delivery, or remove an imported series."""

from dataclasses import dataclass
from datetime import date

from metalcast.domain.observations import Observation
from metalcast.errors import MetalcastError
from metalcast.home import Home, open_home
from metalcast.pipeline.revalidation import revalidate_prices
from metalcast.quality.source_conflicts import PRICE_TOLERANCE, group_by_date
from metalcast.warehouse.stores.catalog import count_series_rows, delete_series
from metalcast.warehouse.stores.deliveries import (
    DeliverySummary,
    list_deliveries,
    read_observations,
    undo_delivery,
)
from metalcast.warehouse.stores.prices import read_prices


@dataclass(frozen=True)
class Disagreement:
    day: date
    newest_by_source: list[Observation]
    accepted: float | None


def read_price_history(
    home: Home, series_id: str
) -> tuple[list[DeliverySummary], list[Disagreement]]:
    """Return the series' deliveries, and the dates on which its sources disagree."""
    with home.warehouse.begin_read() as connection:
        deliveries = list_deliveries(connection, home.catalog[series_id].id)
        observations = read_observations(connection, series_id)
        prices = read_prices(connection, series_id).filter_accepted()
    accepted = dict(zip(prices.dates.tolist(), prices.values.tolist(), strict=True))
    kinds, disagreements = {row.batch: row.kind for row in deliveries}, []
    for candidates in group_by_date(row for row in observations if row.decision != "reject"):
        newest = list({(row.source, kinds[row.batch]): row for row in candidates}.values())
        values = [observation.price for observation in newest]
        if max(values) - min(values) > PRICE_TOLERANCE * abs(max(values)):
            disagreements.append(Disagreement(newest[0].day, newest, accepted.get(newest[0].day)))
    return deliveries, disagreements


def rollback_delivery(home: Home, series_id: str, batch: int | None) -> DeliverySummary:
    """Undo and return delivery `batch`, or the newest active delivery if `batch` is None."""
    home.check_not_simulated()
    with home.warehouse.begin_write() as connection:
        deliveries = list_deliveries(connection, home.catalog[series_id].id)
        matching = [
            row for row in deliveries if row.batch == batch or (batch is None and not row.undone_at)
        ]
        if not matching or matching[-1].undone_at:
            raise MetalcastError(
                f"{series_id} has no {'delivery' if batch is None else f'batch {batch}'} to undo. "
                f"`metalcast prices history {series_id}` lists its deliveries, and shows which "
                "are undone."
            )
        undo_delivery(connection, series_id, matching[-1].batch)
    revalidate_prices(home)
    return matching[-1]


def preview_series_removal(home: Home, series_id: str) -> dict[str, int]:
    """Return the row counts that a removal would delete. Raise if the settings use the series."""
    with home.warehouse.begin_read() as connection:
        counts = count_series_rows(connection, series_id)
    if counts is None:
        raise MetalcastError(
            f"There is no series {series_id!r}. `metalcast series list` lists them."
        )
    if series_id in home.settings.series:
        raise MetalcastError(
            f"{series_id} is built in, or defined in metalcast.toml. Remove its table there "
            "first, or keep its history and set `enabled = false`."
        )
    if series_id in home.settings.book.series_ids:
        raise MetalcastError(f"An exposure buys {series_id}. Remove it from metalcast.toml first.")
    if dependents := home.catalog.list_dependents(series_id):
        raise MetalcastError(
            f"{dependents[0].id} reads {series_id}. Remove it from that series' table in "
            "metalcast.toml first."
        )
    return counts


def remove_series(home: Home, series_id: str) -> None:
    preview_series_removal(home, series_id)
    with home.warehouse.begin_write() as connection:
        delete_series(connection, series_id)
    revalidate_prices(open_home(home.settings))
