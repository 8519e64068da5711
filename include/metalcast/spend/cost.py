"""The monthly cost of exposures, given monthly average prices and exchange rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metalcast.arrays import Booleans, Floats
from metalcast.domain.exchange_rates import (
    EURO,
    get_rate_id,
    list_conversion_rates,
    normalize_currency_code,
)
from metalcast.domain.exposures import MAX_PRICING_OFFSET, Book
from metalcast.domain.periods import Period, list_periods
from metalcast.forecasting.simulation import MONTHS_AHEAD

# Monthly averages by series or rate id: [priced months], or [priced months, paths].
AveragesById = Mapping[str, Floats]


@dataclass(frozen=True)
class SpendCalendar:
    """The months and periods that spend covers. Months are as from `to_month_number`."""

    current_month: int  # of the first session after the origin

    @property
    def months(self) -> range:
        """The delivery months, from January of the previous year to the last forecast month."""
        return range(12 * (self.current_month // 12 - 1), self.current_month + MONTHS_AHEAD + 1)

    @property
    def priced_months(self) -> range:
        """The months whose average can price a delivery month."""
        return range(self.months.start - MAX_PRICING_OFFSET, self.months.stop + MAX_PRICING_OFFSET)

    @cached_property
    def periods(self) -> list[Period]:
        return list_periods(self.months)

    @cached_property
    def membership(self) -> Floats:
        """[periods, months]: 1 where the month belongs to the period, otherwise 0."""
        return np.array(
            [[m in period.months for m in self.months] for period in self.periods], float
        )

    @cached_property
    def is_open(self) -> Booleans:
        """[periods]: whether the period ends in or after the current month."""
        return np.array([period.months.stop > self.current_month for period in self.periods])

    def get_pricing_slice(self, offset: int) -> slice:
        """Return the slice of `priced_months` that lies `offset` months after `months`."""
        return slice(MAX_PRICING_OFFSET + offset, MAX_PRICING_OFFSET + offset + len(self.months))

    def sum_by_period(self, monthly: Floats) -> Floats:
        """Sum `monthly`, [..., months], into [..., periods]. A NaN month makes its periods NaN."""
        is_unknown = np.isnan(monthly) @ self.membership.T > 0
        return np.where(is_unknown, np.nan, np.nan_to_num(monthly) @ self.membership.T)


class ExposureMatrix:
    """A book's quantities, hedges and premiums as arrays, each [exposures, months]."""

    def __init__(self, book: Book, currencies: Mapping[str, str], calendar: SpendCalendar) -> None:
        """Build the arrays. `currencies` maps each series id to the currency of its prices."""
        self.book, self.calendar, self._currencies = book, calendar, currencies
        months, exposures = calendar.months, book.exposures.values()
        self.quantity, self.hedged_quantity, self.hedge_cost = np.zeros(
            (3, len(exposures), len(months))
        )
        # Row indices by (series id, pricing offset): these exposures have the same unit costs.
        self.pricing_groups: dict[tuple[str, int], list[int]] = {}
        for row, exposure in enumerate(exposures):
            self.pricing_groups.setdefault((exposure.series, exposure.offset), []).append(row)
            self.quantity[row] = [exposure.get_quantity(month) for month in months]
            for hedge in exposure.hedges:
                hedged_months = slice(
                    max(0, hedge.months.start - months.start),
                    max(0, hedge.months.stop - months.start),
                )
                self.hedged_quantity[row, hedged_months] += hedge.quantity
                self.hedge_cost[row, hedged_months] += hedge.quantity * hedge.price
        self.premium_cost = self.quantity * np.array([e.premium for e in exposures])[:, None]

    @property
    def rate_ids(self) -> list[str]:
        return sorted({rate for name in self.book.series_ids for rate in self.get_rate_ids(name)})

    def get_rate_ids(self, series_id: str) -> tuple[str, ...]:
        """Return the rates that convert the prices of `series_id` to the book's currency."""
        return list_conversion_rates(self._currencies[series_id], self.book.spend.currency)

    def compute_unit_costs(
        self, series_id: str, offset: int, averages: AveragesById
    ) -> tuple[Floats, Floats]:
        """Return the cost of one unit of the series, and of one unit of its currency.

        Both are in the book's currency, with the shape [months] or [months, paths].
        """
        months = self.calendar.get_pricing_slice(offset)
        price = averages[series_id][months]
        series_currency = normalize_currency_code(self._currencies[series_id])
        book_currency, rate = self.book.spend.currency, np.ones_like(price)
        if series_currency != book_currency:
            rate *= averages[get_rate_id(book_currency)][months] if book_currency != EURO else 1
            rate /= averages[get_rate_id(series_currency)][months] if series_currency != EURO else 1
        return price * rate, rate

    def split_amounts(self, with_hedges: bool) -> tuple[Floats, Floats]:
        """Return the floating quantity, and the fixed cost in the series' currency.

        Both are [exposures, months].
        """
        if with_hedges:
            return self.quantity - self.hedged_quantity, self.premium_cost + self.hedge_cost
        return self.quantity, self.premium_cost

    def compute_spend(self, averages: AveragesById, with_hedges: bool = True) -> Floats:
        """Return spend in the book's currency, [exposures, months].

        A zero amount costs zero even if its price is NaN.
        """
        spend = np.zeros_like(self.quantity)
        floating_and_fixed = self.split_amounts(with_hedges)
        for group, rows in self.pricing_groups.items():
            for amounts, unit_cost in zip(
                floating_and_fixed, self.compute_unit_costs(*group, averages), strict=True
            ):
                spend[rows] += np.where(amounts[rows] == 0, 0, amounts[rows] * unit_cost)
        return spend


def append_total(by_exposure: Floats) -> Floats:
    """Append the column sums: [exposures, months] to [exposures + 1, months]."""
    return np.vstack([by_exposure, by_exposure.sum(axis=0)])
