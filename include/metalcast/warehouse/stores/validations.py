"""The latest results of the input and output expectation suites."""

from collections.abc import Sequence

from sqlalchemy import Connection

from metalcast.domain.observations import OUTPUT_PREFIX, ExpectationResult
from metalcast.warehouse.bulk_write import replace_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema.tables import validations


def write_expectation_results(
    connection: Connection, series_id: str, results: Sequence[ExpectationResult]
) -> None:
    """Replace one suite's rows for `series_id`. `results` must be non-empty and of one suite."""
    is_output = validations.c.expectation.startswith(OUTPUT_PREFIX)
    # Input rows that an earlier release wrote have no prefix.
    is_same_suite = is_output if results[0].expectation.startswith(OUTPUT_PREFIX) else ~is_output
    rows = [
        result._asdict() | {"success": result.success, "checked_at": get_utc_timestamp()}
        for result in results
    ]
    replace_rows(connection, validations, rows, is_same_suite, series_id=series_id)
