"""Stage: report the prices that the input suite has quarantined."""

import logging

from metalcast.home import Home
from metalcast.quality.input_suite import EXPECTATION_NAMES
from metalcast.warehouse.stores.prices import read_prices_by_reason

log = logging.getLogger(__name__)


def audit_prices(home: Home) -> None:
    """Log a warning for each stored price that fails an expectation of the input suite."""
    with home.warehouse.begin_read() as connection:
        for series_id in home.catalog.series:
            for day, price, code in read_prices_by_reason(connection, series_id, EXPECTATION_NAMES):
                log.warning(
                    "%s: %s on %s fails `%s`", series_id, price, day, EXPECTATION_NAMES[code]
                )
