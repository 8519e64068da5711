"""Running a Great Expectations suite on in-memory columns.

Great Expectations takes seconds to import, so it is imported on first use, or ahead of time in a
worker process. Each call also has a fixed cost, so callers put all series into one batch.
"""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from metalcast.arrays import Floats
from metalcast.errors import MetalcastError
from metalcast.process_tuning import get_worker_context, watch_parent

_worker = ContextVar[ProcessPoolExecutor | None]("suite_worker", default=None)


class Expectation(NamedTuple):
    """A class of `great_expectations.expectations`, by name, and its arguments."""

    class_name: str
    column: str
    options: Mapping[str, float] = {}


@contextmanager
def start_suite_worker() -> Iterator[None]:
    """Run this scope's suites in a process that imports Great Expectations at once."""
    pool = ProcessPoolExecutor(1, get_worker_context(), watch_parent)
    pool.submit(_run_suite, {}, {})
    try:
        with _worker.set(pool):
            yield
    finally:
        pool.kill_workers()


def find_failing_rows[Key](
    columns: Mapping[str, Floats], expectations: Mapping[Key, Expectation]
) -> dict[Key, list[int]]:
    """Return the indices of the failing rows, by the key of each of `expectations`.

    `columns` have equal lengths. NaN marks a row to which the column's expectation does not apply,
    so callers map an invalid NaN to infinity. An expectation that applies to no row is not run.
    """
    if pool := _worker.get():
        with suppress(BrokenProcessPool):
            return pool.submit(_run_suite, columns, expectations).result()
    return _run_suite(columns, expectations)


def _run_suite[Key](
    columns: Mapping[str, Floats], expectations: Mapping[Key, Expectation]
) -> dict[Key, list[int]]:
    import great_expectations as gx
    import pandas as pd

    batch = _build_batch_definition().get_batch({"dataframe": pd.DataFrame(columns)})
    keys = {expectation.column: key for key, expectation in expectations.items()}
    applicable = [
        getattr(gx.expectations, class_name)(column=column, **options)
        for class_name, column, options in expectations.values()
        if not np.isnan(columns[column]).all()
    ]
    suite = gx.ExpectationSuite("metalcast", applicable)
    failing_rows: dict[Key, list[int]] = {key: [] for key in expectations}
    for result in batch.validate(suite, result_format="COMPLETE").results:
        key = keys[result.expectation_config.kwargs["column"]]
        failing_rows[key] = result.result.get("unexpected_index_list", [])
        # Great Expectations reports its own exceptions as failures without rows.
        if not result.success and not failing_rows[key]:
            raise MetalcastError(f"Could not evaluate `{key}`: {result.exception_info}")
    return failing_rows


@cache
def _build_batch_definition() -> Any:
    """Return a whole-DataFrame batch definition in an in-memory context without analytics."""
    import great_expectations as gx
    from great_expectations.data_context.types import base as config

    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    project = config.DataContextConfig(
        analytics_enabled=False,
        progress_bars=config.ProgressBarsConfig(globally=False),
        store_backend_defaults=config.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
    )
    context = gx.get_context(project, mode="ephemeral")
    asset = context.data_sources.add_pandas("metalcast").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all")
