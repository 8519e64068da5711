"""A spend vintage, from each series' headline and the rates known at its cutoff."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np

from metalcast.arrays import NamedArrays, compute_fingerprint
from metalcast.domain.editions import Edition
from metalcast.domain.exposures import TOTAL, Book
from metalcast.domain.periods import to_month_number
from metalcast.domain.vintages import Rows
from metalcast.home import Home
from metalcast.process_tuning import limit_blas_threads
from metalcast.spend.cost import ExposureMatrix, SpendCalendar
from metalcast.spend.market_snapshot import MarketSnapshot
from metalcast.spend.risk import compute_spend_columns
from metalcast.spend.unknown_sessions import describe_unknown_sessions
from metalcast.warehouse.stores.headlines import StoredHeadline
from metalcast.warehouse.stores.spend import SpendVintage


@dataclass(frozen=True)
class ValuationPoint:
    """The origin, edition and calendar of the latest of several series' headlines."""

    origin_date: date
    as_of_date: date
    edition: Edition
    calendar: SpendCalendar

    @classmethod
    def from_headlines(
        cls, home: Home, headlines: Mapping[str, StoredHeadline], series_ids: Iterable[str]
    ) -> Self:
        """Use the headlines of `series_ids`, or all `headlines` if none of those series has one."""
        candidates = [headlines[n] for n in series_ids if n in headlines] or [*headlines.values()]
        latest = max(candidates, key=lambda h: (h.origin_date, h.edition.number))
        next_sessions = home.get_calendar(latest.series_id).get_next_sessions(
            np.array([latest.origin_date], "M8[D]")
        )
        return cls(
            latest.origin_date,
            max(headline.as_of_date for headline in candidates),
            latest.edition,
            SpendCalendar(to_month_number(next_sessions[0].item())),
        )


def build_exposure_matrix(home: Home, book: Book, calendar: SpendCalendar) -> ExposureMatrix:
    """Build the matrix of `book`. A series that is not in the catalog needs no conversion."""
    series = home.catalog.series
    currencies = {
        name: series[name].currency if name in series else book.spend.currency
        for name in book.series_ids
    }
    return ExposureMatrix(book, currencies, calendar)


def compute_spend(
    snapshot: MarketSnapshot, book: Book, headlines: Mapping[str, StoredHeadline]
) -> SpendVintage:
    """Value `book` at `headlines`. The vintage is empty if there is no exposure or no headline."""
    if not (book.exposures and headlines):
        return SpendVintage(Book(), "", date.max, date.max, Edition.EVENING.value, {}, [], [])
    home = snapshot.home
    point = ValuationPoint.from_headlines(home, headlines, book.series_ids)
    matrix, months = build_exposure_matrix(home, book, point.calendar), point.calendar.priced_months
    last_month = point.calendar.months[-1] + max(0, *(e.offset for e in book.exposures.values()))
    with limit_blas_threads():
        factors = {
            series_id: snapshot.build_series_factor(headlines.get(series_id), months, last_month)
            for series_id in book.series_ids
        }
        # The ECB publishes in the afternoon, so every edition has the rates of its origin date.
        factors |= {
            rate_id: snapshot.build_rate_factor(rate_id, point.origin_date, months, last_month)
            for rate_id in matrix.rate_ids
        }
        columns = compute_spend_columns(matrix, factors, home.settings.forecast.paths)
    # Quantities in different units have no total.
    if len({home.catalog[name].unit for name in book.series_ids}) > 1:
        columns["quantity"][-1] = columns["hedged_quantity"][-1] = np.nan
    sources = {
        name: {
            "source_id": name,
            "origin_date": factor.fixings.dates[-1].item() if factor.fixings else None,
            "origin_price": float(factor.fixings.prices[-1]) if factor.fixings else None,
            "headline_id": headlines[name].id if factor.fixings and name in headlines else None,
        }
        for name, factor in factors.items()
    }
    sources_by_exposure = {
        exposure_id: [sources[n] for n in (exposure.series, *matrix.get_rate_ids(exposure.series))]
        for exposure_id, exposure in book.exposures.items()
    }
    details = describe_unknown_sessions(matrix, factors)
    return SpendVintage(
        book,
        compute_fingerprint(book.model_dump_json(), sources, details, *columns.values()),
        point.origin_date,
        point.as_of_date,
        point.edition.value,
        sources_by_exposure | {TOTAL: list(sources.values())},
        *_build_rows([*book.exposures, TOTAL], point.calendar, columns, details),
    )


def _build_rows(
    exposure_ids: list[str],
    calendar: SpendCalendar,
    columns: NamedArrays,
    details: list[list[str | None]],
) -> tuple[Rows, Rows]:
    """Return the rows that can still change, and the final rows of past periods.

    `details` and each of `columns` are [exposure ids, periods]. A past period without prices has
    no row.
    """
    table = np.stack(list(columns.values()), axis=-1)
    cells = np.where(np.isnan(table), None, table).tolist()  # type: ignore[call-overload]
    keys = ["exposure_id", *calendar.periods[0].columns, *columns]
    periods = [list(period.columns.values()) for period in calendar.periods]
    open_rows: Rows = []
    final_rows: Rows = []
    for exposure_id, period_amounts, period_details in zip(
        exposure_ids, cells, details, strict=True
    ):
        for period, is_open, amounts, detail in zip(
            periods, calendar.is_open.tolist(), period_amounts, period_details, strict=True
        ):
            row = dict(zip(keys, (exposure_id, *period, *amounts), strict=True))
            if not is_open and row["actual"] is not None:
                final_rows.append(row)
            elif is_open or row["forecast"] is not None:
                open_rows.append(row | {"detail": detail})
    return open_rows, final_rows
