"""Point forecasts of the monthly averages of a series or rate, as arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from metalcast.arrays import DAY, Booleans, Floats
from metalcast.domain.calendars import Calendar
from metalcast.domain.periods import get_month_start, to_month_number
from metalcast.domain.vintages import Rows
from metalcast.forecasting.fixings import Fixings


@dataclass(frozen=True)
class MonthlyAverages:
    """Arrays of shape [months], which are NaN for a month that has no average."""

    forecast: Floats
    no_change: Floats  # if every open session fixed at the origin price
    with_late_move: Floats  # if every open session fixed at the origin price plus the late move
    session_counts: Floats
    is_final: Booleans

    @classmethod
    def from_headline(
        cls, months: range, past_rows: Rows, open_rows: Rows, origin_price: float, late_move: float
    ) -> Self:
        """Build the arrays, [months], from a series' past months and a headline's open months.

        `open_rows` is in month order, and the forecast is flat after its last month. `late_move`
        is in price units.
        """
        # One column per field, in field order.
        table = np.full((len(months), 5), np.nan)
        first_open_month = to_month_number(open_rows[0]["month"])
        for row in past_rows:
            if (month := to_month_number(row["month"])) in months and month < first_open_month:
                table[month - months.start] = (
                    *[row["forecast"]] * 3,
                    row["sessions_total"],
                    row["sessions_fixed"] == row["sessions_total"],
                )
        for row in open_rows:
            if (month := to_month_number(row["month"])) in months:
                open_share = 1 - row["sessions_fixed"] / row["sessions_total"]
                table[month - months.start] = (
                    row["forecast"],
                    row["no_change"],
                    row["no_change"] + late_move * open_share,
                    row["sessions_total"],
                    False,
                )
        flat_start = max(0, to_month_number(open_rows[-1]["month"]) + 1 - months.start)
        table[flat_start:, :3] = open_rows[-1]["forecast"], origin_price, origin_price + late_move
        return cls(table[:, 0], table[:, 1], table[:, 2], table[:, 3], table[:, 4] == 1)

    @classmethod
    def from_flat_forecast(cls, months: range, fixings: Fixings, calendar: Calendar) -> Self:
        """Build the arrays, [months], with every future session at the last of `fixings`."""
        start, end = (np.datetime64(get_month_start(m)) for m in (months.start, months.stop))
        before = calendar.list_sessions_between(start, fixings.dates[0] - DAY)
        after = calendar.list_sessions_between(fixings.dates[-1] + DAY, end - DAY)
        dates = np.r_[before, fixings.dates, after]
        prices = np.r_[[np.nan] * len(before), fixings.prices, [fixings.prices[-1]] * len(after)]
        is_fixed = np.r_[np.zeros(len(before)), fixings.is_fixed, np.zeros(len(after))]
        is_in_range = (dates >= start) & (dates < end)
        month_indices = (dates[is_in_range].astype("M8[M]") - start.astype("M8[M]")).astype(int)
        session_counts, fixed_counts, price_sums = (
            np.bincount(month_indices, column[is_in_range], len(months))
            for column in (np.ones(len(dates)), is_fixed, prices)
        )
        averages = price_sums / np.where(session_counts > 0, session_counts, np.nan)
        is_final = (fixed_counts == session_counts) & (fixed_counts > 0)
        return cls(averages, averages, averages, session_counts.astype(float), is_final)

    @classmethod
    def create_unknown(cls, months: range) -> Self:
        """Return NaN arrays, [months], in which no month is final."""
        missing = np.full(len(months), np.nan)
        return cls(missing, missing, missing, missing, np.full(len(months), False))
