"""Convert a response's records to prices, under the same rules for every feed."""

import logging
import math
from collections.abc import Callable, Iterable
from datetime import date

from metalcast.domain.catalog import Series
from metalcast.sources.feeds.errors import NoPricesError, ResponseFormatError

log = logging.getLogger(__name__)


# Up to this many invalid records are skipped as typos. More indicate a changed format.
MAX_INVALID_RECORD_COUNT = 3


def parse_records[Record, Timestamp: date](
    records: Iterable[Record],
    parse_record: Callable[[Record], tuple[Timestamp, float]],
    series: Series,
) -> list[tuple[Timestamp, float]]:
    """Return the distinct prices, oldest first. `parse_record` returns 0 for a missing price."""
    rows, invalid_records = [], []
    for record in records:
        try:
            timestamp, price = parse_record(record)
        except ValueError, TypeError, LookupError, OverflowError:
            price = math.nan
        if not 0 <= price < math.inf:
            invalid_records.append(record)
        elif price:
            rows.append((timestamp, price))
    if invalid_records and (
        len(invalid_records) > MAX_INVALID_RECORD_COUNT or len(invalid_records) >= len(rows)
    ):
        raise ResponseFormatError(
            f"the columns or their format have changed: cannot read {len(invalid_records)} of the "
            f"rows, such as {invalid_records[0]!r:.120}"
        )
    if not rows:
        raise NoPricesError("the response has no prices: it is empty, or all blanks and zeros")
    for record in invalid_records:
        log.warning("%s: %s: skipped the unreadable row %.120r", series.source, series.id, record)
    return sorted(set(rows))
