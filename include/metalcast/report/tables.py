"""Tables that the terminal and the pages both show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from metalcast.domain.vintages import Rows
from metalcast.report import formats
from metalcast.report.leaderboard import KEY_HORIZONS, build_leaderboard


@dataclass(frozen=True)
class TextTable:
    """A table of formatted cells. A header that starts with ">" marks a numeric column."""

    headers: list[str]
    rows: list[list[str]]

    @property
    def number_widths(self) -> list[int]:
        """The length of the longest word in each numeric column."""
        return [
            max((len(word) for row in self.rows for word in row[index].split()), default=0)
            for index, header in enumerate(self.headers)
            if header.startswith(">")
        ]


def build_leaderboard_table(scores: Rows, kind: str) -> TextTable:
    """Build the leaderboard of the `bi_scores` rows of `kind`.

    The last row has each horizon's largest forecast count. A score from fewer forecasts is
    followed by its count in parentheses.
    """
    entries = build_leaderboard([row for row in scores if row["kind"] == kind])
    max_counts = [max(counts) for counts in zip(*(entry.counts for entry in entries), strict=True)]
    rows = [
        [entry.model]
        + [
            formats.format_ratio(ratio) + (f" ({count:,})" if 0 < count < max_count else "")
            for ratio, count, max_count in zip(entry.ratios, entry.counts, max_counts, strict=True)
        ]
        for entry in entries
    ]
    footer = [["Forecasts scored", *(f"{count:,}" for count in max_counts)]] if rows else []
    return TextTable(["Model", *(f">{horizon}" for horizon in KEY_HORIZONS)], rows + footer)


def is_open(period: Mapping[str, Any]) -> bool:
    """Return whether a row of `bi_monthly` or `bi_periods` still has unknown prices."""
    return bool(
        period["sessions_fixed"] < period["sessions_total"] or period["lo_80"] < period["hi_80"]
    )


def build_months_table(periods: Rows, first_header: str = "Month") -> TextTable:
    """Build a table from rows of `bi_monthly` or `bi_periods`; budget columns only if needed."""
    column_count = 6 if any(row["budget_price"] for row in periods) else 4
    headers = [first_header, ">Prices known", ">Average", ">80% range", ">Budget", ">Odds above"]
    rows = [
        [
            row.get("period") or f"{row['month']:%Y-%m}",
            f"{row['sessions_fixed']} of {row['sessions_total']}",
            formats.format_price(row["forecast"]),
            formats.format_range(row["lo_80"], row["hi_80"]),
            formats.format_price(row["budget_price"]),
            formats.format_odds(row["p_above_budget"], is_certain=not is_open(row)),
        ]
        for row in periods
    ]
    return TextTable(headers[:column_count], [row[:column_count] for row in rows])


def build_held_table(rows: Rows) -> TextTable:
    """Build a table from rows of `bi_quarantine`."""
    return TextTable(
        ["Series", "Date", ">Price", "Reason"],
        [[r["series_id"], str(r["price_date"]), f"{r['price']:,.10g}", r["reason"]] for r in rows],
    )
