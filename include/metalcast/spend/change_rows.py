"""Rows of `bi_changes`: each forecast against those of the previous run, week and month."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
from dateutil.relativedelta import relativedelta

from metalcast.arrays import Floats
from metalcast.domain.attribution import CAUSES, MONTH, PREVIOUS_RUN, WEEK
from metalcast.domain.editions import Edition
from metalcast.domain.exchange_rates import RATE_ENTRIES
from metalcast.domain.exposures import Book
from metalcast.domain.vintages import Rows
from metalcast.spend.attribution import attribute_price_change, attribute_spend_change
from metalcast.spend.market_snapshot import MarketSnapshot
from metalcast.spend.monthly_averages import MonthlyAverages
from metalcast.spend.valuation import ValuationPoint, build_exposure_matrix
from metalcast.warehouse.stores.headlines import StoredHeadline, read_latest_headline
from metalcast.warehouse.stores.spend import read_latest_spend_vintage


def compute_series_changes(snapshot: MarketSnapshot, headline: StoredHeadline) -> Rows:
    """Return the changes in the average prices of `headline`'s series."""
    series_id, rows = headline.series_id, []
    point = ValuationPoint.from_headlines(snapshot.home, {series_id: headline}, [series_id])
    months = point.calendar.priced_months
    for comparison, day, edition in _iter_comparisons(point):
        if previous := read_latest_headline(
            snapshot.connection, series_id, max_origin=day, edition=edition
        ):
            steps = attribute_price_change(
                point.calendar,
                snapshot.read_monthly_averages(previous, months),
                snapshot.read_monthly_averages(headline, months),
            )
            rows += _build_rows(
                point,
                {"subject_type": "series", "comparison": comparison},
                previous.origin_date,
                {series_id: steps},
                {series_id: series_id},
            )
    return rows


def compute_spend_changes(
    snapshot: MarketSnapshot, book: Book, headlines: Mapping[str, StoredHeadline]
) -> Rows:
    """Return the changes in spend. The spend vintage of `book` must already be stored."""
    connection, home = snapshot.connection, snapshot.home
    if not (book.exposures and headlines):
        return []
    point, rows = ValuationPoint.from_headlines(home, headlines, book.series_ids), []
    matrix = build_exposure_matrix(home, book, point.calendar)
    months = point.calendar.priced_months
    serialized_exposures = book.model_dump(mode="json")["exposures"]

    def read_averages(
        by_series: Mapping[str, StoredHeadline | None], rate_ids: list[str], day: date
    ) -> dict[str, MonthlyAverages]:
        return {
            series_id: snapshot.read_monthly_averages(headline, months)
            for series_id, headline in by_series.items()
        } | {
            # The series of an earlier exposure may now be in a currency that has no rate.
            rate_id: snapshot.compute_monthly_rates(rate_id, day, months)
            if rate_id in RATE_ENTRIES
            else MonthlyAverages.create_unknown(months)
            for rate_id in rate_ids
        }

    for comparison, day, edition in _iter_comparisons(point):
        vintage = (
            read_latest_spend_vintage(connection, skip=1)
            if comparison == PREVIOUS_RUN
            else read_latest_spend_vintage(connection, day)
        )
        previous_book, previous_matrix, is_settings_change_only = book, matrix, False
        if vintage and vintage.inputs_key and vintage.book["exposures"] != serialized_exposures:
            # Keep the current currency: amounts in two currencies cannot be subtracted.
            previous_book = book.model_copy(update={"exposures": Book(**vintage.book).exposures})
            previous_matrix = build_exposure_matrix(home, previous_book, point.calendar)
            is_settings_change_only = (
                comparison == PREVIOUS_RUN
                and vintage.origin_date == point.origin_date
                and vintage.edition == point.edition
            )
        current = {n: headlines.get(n) for n in (*book.series_ids, *previous_book.series_ids)}
        previous = {
            name: current[name]
            if is_settings_change_only
            else read_latest_headline(connection, name, max_origin=day, edition=edition)
            for name in previous_book.series_ids
        }
        if previous and not any(previous.values()):
            continue
        previous_origin = max((h.origin_date for h in previous.values() if h), default=day)
        steps = attribute_spend_change(
            previous_matrix,
            matrix,
            read_averages(previous, previous_matrix.rate_ids, previous_origin),
            read_averages(current, matrix.rate_ids + previous_matrix.rate_ids, point.origin_date),
        )
        rows += _build_rows(
            point,
            {"subject_type": "exposure", "comparison": comparison},
            previous_origin,
            steps,
            {name: e.series for name, e in (previous_book.exposures | book.exposures).items()},
        )
    return rows


def _iter_comparisons(point: ValuationPoint) -> Iterator[tuple[str, date, Edition | None]]:
    """Yield each comparison's name, and the `max_origin` and `edition` that select its headline.

    Backtests count as headlines, so that a missed run does not change the result.
    """
    if point.edition is Edition.MORNING:
        yield PREVIOUS_RUN, point.origin_date, Edition.EARLY
    else:
        yield PREVIOUS_RUN, point.origin_date - timedelta(days=1), None
    yield WEEK, point.origin_date - timedelta(weeks=1), None
    yield MONTH, point.origin_date - relativedelta(months=1), None


def _build_rows(
    point: ValuationPoint,
    shared_columns: dict[str, Any],
    previous_origin: date,
    steps_by_subject: Mapping[str, Floats],
    series_by_subject: Mapping[str, str],
) -> Rows:
    """Return a row per subject and open period that has a forecast at both origins.

    Each array in `steps_by_subject` has the shape [1 + causes, periods].
    """
    origins = {"origin_date_then": previous_origin, "origin_date": point.origin_date}
    periods = [shared_columns | origins | period.columns for period in point.calendar.periods]
    keys, rows = ("subject_id", "series_id", "forecast_then", "forecast_now", *CAUSES), []
    for subject_id, steps in steps_by_subject.items():
        amounts = np.vstack([steps[0], steps[-1], np.diff(steps, axis=0)]).T
        indices = np.flatnonzero(point.calendar.is_open & ~np.isnan(amounts).any(axis=1))
        rows += [
            periods[index]
            | dict(zip(keys, (subject_id, series_by_subject.get(subject_id), *values), strict=True))
            for index, values in zip(indices.tolist(), amounts[indices].tolist(), strict=True)
        ]
    return rows
