"""Quarantined prices, classified by whether they affect the current forecasts and spend."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta

from sqlalchemy import Connection

from metalcast import clock
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.exchange_rates import RATE_ENTRIES
from metalcast.domain.periods import get_previous_month_start
from metalcast.domain.vintages import Rows
from metalcast.report.overview import Overview
from metalcast.report.tables import TextTable, build_held_table
from metalcast.warehouse.bi.rows import read_view


@dataclass
class HeldPrices:
    """One series' held prices that affect the current figures, latest first."""

    series: Series
    rows: Rows = field(default_factory=list)
    # The ids of the forecast series that they affect; empty for an exchange rate.
    affected_ids: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Quarantine:
    current: dict[str, HeldPrices]  # by series id
    older: Rows  # held, but without effect on the current figures
    set_aside: Rows  # excluded for a known cause, without review

    def build_tables(self) -> dict[str, tuple[int, TextTable]]:
        """Return the price count and table of each non-empty class, by its HTML anchor."""
        current_rows = [row for held in self.current.values() for row in held.rows]
        tables = {
            "affecting": (len(current_rows), build_held_table(current_rows)),
            "older": (len(self.older), build_held_table(self.older)),
            "set-aside": (len(self.set_aside), _build_reasons_table(self.set_aside)),
        }
        return {anchor: (count, table) for anchor, (count, table) in tables.items() if count}


def read_quarantine(connection: Connection, catalog: Catalog, overview: Overview) -> Quarantine:
    # By series id, then by the id of each forecast series that reads it.
    relevant_from: dict[str, dict[str, date]] = defaultdict(dict)
    for forecast_id, summary in overview.items():
        for series_id in (forecast_id, *summary.series.signal_ids):
            relevant_from[series_id][forecast_id] = _get_first_relevant_date(
                series_id, summary.series, summary.status["last_price_date"]
            )
    enabled_ids = [name for name, series in catalog.series.items() if series.enabled]
    rows = read_view(connection, "bi_quarantine", series_id=enabled_ids)
    quarantine = Quarantine({}, [], [])
    for row in sorted(rows, key=lambda row: row["price_date"], reverse=True):
        series_id, day = row["series_id"], row["price_date"]
        affected_ids = {name for name, start in relevant_from[series_id].items() if day >= start}
        if not row["needs_review"]:
            quarantine.set_aside.append(row)
        elif affected_ids or (
            series_id in RATE_ENTRIES and day >= get_previous_month_start(clock.get_yesterday())
        ):
            held = quarantine.current.setdefault(series_id, HeldPrices(catalog[series_id]))
            held.rows.append(row)
            held.affected_ids |= affected_ids
        else:
            quarantine.older.append(row)
    return quarantine


def _get_first_relevant_date(
    series_id: str, forecast_series: Series, last_fixing_date: date | None
) -> date:
    """Return the earliest date at which a price of `series_id` affects `forecast_series`.

    A fixing is relevant while its month's average can price a delivery. A signal is superseded by
    the next fixing.
    """
    if not last_fixing_date:
        return date.min
    if series_id == forecast_series.id:
        return get_previous_month_start(last_fixing_date)
    return last_fixing_date + timedelta(days=1 if series_id in forecast_series.quotes else 0)


def _build_reasons_table(rows: Rows) -> TextTable:
    """Count `rows` by reason. There can be thousands, for example from a file with weekend rows."""
    rows_by_reason = defaultdict(list)
    for row in rows:
        rows_by_reason[row["reason"]].append(row)
    return TextTable(
        ["Reason", ">Prices", ">Newest"],
        [
            [
                f"{reason}\n{', '.join(sorted({row['series_id'] for row in group}))}",
                f"{len(group):,}",
                str(group[0]["price_date"]),
            ]
            for reason, group in rows_by_reason.items()
        ],
    )
