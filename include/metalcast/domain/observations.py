"""Prices as they were received, and the results of validating them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import IntEnum, StrEnum
from typing import Literal, NamedTuple

Decision = Literal["accept", "reject", "correct"]
DatedPrice = tuple[date, float]
# The low and high of a close's daily bar. For a quote, both are the price just before it.
PriceRange = tuple[float, float]
# The name of every expectation in `bi_validations` starts with the prefix of its suite.
INPUT_PREFIX, OUTPUT_PREFIX = "input: ", "output: "


class SourcePriority(IntEnum):
    FEED = 0
    FILE = 1
    OPERATOR = 2


class DeliveryKind(StrEnum):
    FETCH = "fetch"  # from a feed, or from a file source
    IMPORT = "import"
    DECISION = "decision"


class ReasonCode(StrEnum):
    """The rule that quarantined a price. The values are stored in the `quarantine` table."""

    # The input suite.
    INVALID_PRICE = "invalid_price"
    DUPLICATE_DATE = "duplicate_date"
    OUTSIDE_RANGE = "outside_range"
    # Prices that are set aside without review.
    DISRUPTION = "disruption"
    REJECTED = "rejected"
    CLOSED_DAY_COPY = "closed_day_copy"
    OUTSIDE_TRADING_WEEK = "outside_trading_week"
    # Rules that compare a price with other prices.
    SOURCE_CONFLICT = "source_conflict"
    COPIED_SERIES = "copied_series"
    SHIFTED_WEEK = "shifted_week"
    MISDATED_RUN = "misdated_run"
    FROZEN_FIXING = "frozen_fixing"
    STUCK_SOURCE = "stuck_source"
    INITIAL_OUTLIER = "initial_outlier"
    REFERENCE_DIVERGENCE = "reference_divergence"
    UNCONFIRMED_JUMP = "unconfirmed_jump"
    FIXING_OUTSIDE_BAR = "fixing_outside_bar"
    DRIFTING_SOURCE = "drifting_source"
    EXCESSIVE_LATE_MOVE = "excessive_late_move"


_CODES_WITHOUT_REVIEW = (
    ReasonCode.DISRUPTION,
    ReasonCode.REJECTED,
    ReasonCode.CLOSED_DAY_COPY,
    ReasonCode.OUTSIDE_TRADING_WEEK,
)


class Observation(NamedTuple):
    day: date
    price: float
    source: str
    decision: str | None = None
    rank: int = SourcePriority.FEED
    batch: int = 1
    # Delivered with --revise, so it overrides earlier deliveries.
    is_vouched: bool = False
    # The `PriceRange` that the feed sent in the same response, if any.
    low: float | None = None
    high: float | None = None
    # The expectations of the input suite that it fails. Not stored.
    violations: frozenset[ReasonCode] = frozenset()


@dataclass(slots=True)
class ValidationResult:
    """An observation that is accepted (`known_from`), quarantined (`reason_code`) or pending."""

    observation: Observation
    known_from: date | None = None
    reason_code: ReasonCode | None = None
    reason: str = ""  # for display only
    needs_review: bool = False
    # Held only for the size of its log return, so the prediction intervals must cover it.
    may_be_real: bool = False
    # A large late move without a second observation, so the intervals must also cover no change.
    is_uncorroborated: bool = False

    def accept(self, known_from: date) -> None:
        self.known_from, self.reason_code, self.reason = known_from, None, ""
        self.needs_review = self.may_be_real = False

    def quarantine(self, code: ReasonCode, reason: str, may_be_real: bool = False) -> None:
        """Hold the price for review or set it aside, depending on `code`."""
        self.known_from, self.reason_code, self.reason = None, code, reason
        self.needs_review, self.may_be_real = code not in _CODES_WITHOUT_REVIEW, may_be_real


class ExpectationResult(NamedTuple):
    """The result of one expectation on one series."""

    expectation: str
    rows_checked: int
    rows_failed: int

    @property
    def success(self) -> bool:
        return self.rows_failed == 0


def describe_failures(results: Iterable[ExpectationResult]) -> str:
    """Return a summary of the failed expectations in `results`, or "" if none failed."""
    return "; ".join(
        f"{result.rows_failed} of {result.rows_checked} rows fail `{result.expectation}`"
        for result in results
        if not result.success
    )
