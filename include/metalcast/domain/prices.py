"""A series' validated prices, as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Self

import numpy as np

from metalcast.arrays import DAY, Booleans, Dates, Floats, to_dates
from metalcast.domain.observations import ValidationResult

# The `known_from` of a price that is held but may be real.
NEVER = np.datetime64(date.max)


@dataclass(frozen=True)
class QuarantinedPrices:
    """Prices that were delivered but not accepted. A date can occur more than once."""

    dates: Dates = field(default_factory=lambda: np.empty(0, "M8[D]"))
    values: Floats = field(default_factory=lambda: np.empty(0))
    # False for a rejected price, and for any other that needs no review.
    is_held: Booleans = field(default_factory=lambda: np.empty(0, bool))

    def select_rows(self, is_selected: Booleans) -> Self:
        return type(self)(*(column[is_selected] for column in vars(self).values()))


@dataclass(frozen=True)
class Prices:
    """One price per date, oldest first, each with the date from which it counts as accepted."""

    dates: Dates
    values: Floats
    known_from: Dates
    # Set by the warehouse. Only averages read it, as evidence that a session traded.
    quarantined: QuarantinedPrices = field(default_factory=QuarantinedPrices)
    # The dates of accepted prices whose validation result has `is_uncorroborated`.
    uncorroborated_dates: frozenset[date] = frozenset()

    @classmethod
    def create_empty(cls) -> Self:
        return cls.from_validation_results([])

    @classmethod
    def from_validation_results(cls, results: Iterable[ValidationResult]) -> Self:
        usable = [result for result in results if result.known_from or result.may_be_real]
        return cls(
            to_dates(result.observation.day for result in usable),
            np.array([result.observation.price for result in usable], float),
            to_dates(result.known_from or date.max for result in usable),
            uncorroborated_dates=frozenset(
                r.observation.day for r in usable if r.is_uncorroborated
            ),
        )

    def filter_known_on(self, day: np.datetime64) -> Self:
        """Return the point-in-time view on `day`, in which later acceptances are still held."""
        known = self.known_from <= day
        # A price that was accepted after `day` was still held on it.
        was_held = ~known & (self.known_from != NEVER)
        quarantined = QuarantinedPrices(
            np.r_[self.quarantined.dates, self.dates[was_held]],
            np.r_[self.quarantined.values, self.values[was_held]],
            np.r_[self.quarantined.is_held, was_held[was_held]],
        )
        return type(self)(
            self.dates[known],
            self.values[known],
            self.known_from[known],
            quarantined.select_rows(quarantined.dates <= day),
            self.uncorroborated_dates,
        )

    def filter_accepted(self) -> Self:
        return self.filter_known_on(NEVER - DAY)
