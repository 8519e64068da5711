"""Stage: build vintages, audit them, and write each series in one transaction with its scores."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from metalcast import clock
from metalcast.domain.faults import FaultKind
from metalcast.domain.observations import ExpectationResult, describe_failures
from metalcast.domain.vintages import HEADLINE, LIVE, Vintage
from metalcast.errors import MetalcastError
from metalcast.evaluation.scoring import write_scores
from metalcast.forecasting.vintage_builder import VintageBuilder
from metalcast.monitoring.checks import record_headline
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.model_metadata import record_decomposition, record_training
from metalcast.pipeline.plan import PendingVintage, SeriesPlan
from metalcast.process_tuning import limit_blas_threads
from metalcast.quality.output_suite import audit_vintages
from metalcast.warehouse.stores.forecasts import add_vintages
from metalcast.warehouse.stores.validations import write_expectation_results

log = logging.getLogger(__name__)

# A batch is audited once it has this many vintages. Each audit has a fixed cost, so a routine run
# of 80 series needs about one; a first run or a long backtest holds one series in memory at a time.
_BATCH_VINTAGE_COUNT = 2000

type Vintages = dict[PendingVintage, Vintage]


class SeriesVintages(NamedTuple):
    """Vintages that are built, but not yet audited or written."""

    series_id: str
    vintages: Vintages


def build_vintages(run: RunContext, series_id: str) -> SeriesVintages:
    """Build the series' pending vintages from cached predictions. After a failure, return none."""
    with run.isolate_failures(series_id, FaultKind.FORECAST):
        return SeriesVintages(series_id, _build_pending(run.get_plan(series_id)))
    return SeriesVintages(series_id, {})


def publish_vintages(run: RunContext, built_series: Iterable[SeriesVintages]) -> None:
    """Audit `built_series` in batches, write what passes, and update `run.published_counts`."""
    batch: dict[str, Vintages] = {}
    for series_id, vintages in built_series:
        batch[series_id] = vintages
        if sum(map(len, batch.values())) >= _BATCH_VINTAGE_COUNT:
            _publish_batch(run, batch)
            batch = {}
    _publish_batch(run, batch)


def record_latest_headline(connection: Connection, plan: SeriesPlan) -> bool:
    """Record the latest headline's faults and decomposition. Return False if it is not issued."""
    metadata = plan.read_headline_metadata(connection)
    if metadata is None:
        return False
    record_headline(connection, plan.walk, plan.expected[-1].key.edition, metadata.missing_models)
    record_decomposition(connection, plan, metadata.missing_models)
    return True


def _publish_batch(run: RunContext, batch: Mapping[str, Vintages]) -> None:
    for series_id, results in _audit_groups(batch).items():
        with run.isolate_failures(series_id, FaultKind.FORECAST):
            with run.home.warehouse.begin_write() as connection:
                write_expectation_results(connection, series_id, results)
            vintages = batch[series_id]
            if failure := describe_failures(results):
                vintages = _exclude_failed_models(run, series_id, vintages, failure)
            _write_vintages(run, series_id, vintages)


def _audit_groups(groups: Mapping[str, Vintages]) -> dict[str, list[ExpectationResult]]:
    return audit_vintages(
        {
            name: [(vintage, pending.metadata) for pending, vintage in vintages.items()]
            for name, vintages in groups.items()
        }
    )


def _exclude_failed_models(
    run: RunContext, series_id: str, vintages: Vintages, failure: str
) -> Vintages:
    """Rebuild a series that failed the audit, without the models whose own vintages fail it.

    Such a model is treated like one that raised, so the headline falls back on the others. Raise
    `MetalcastError`, with the audit's description `failure`, if no valid headline is left.
    """
    plan = run.get_plan(series_id)
    by_model: dict[str, Vintages] = defaultdict(dict)
    for pending, vintage in vintages.items():
        by_model[vintage.model][pending] = vintage
    model_failures = {
        name: description
        for name, results in _audit_groups(by_model).items()
        if name != HEADLINE and (description := describe_failures(results))
    }
    if model_failures and not model_failures.keys() >= set(plan.walk.blended_models):
        for name, description in model_failures.items():
            message = f"{name} failed the output audit for {series_id}: {description}."
            run.record_failure(series_id, FaultKind.MODEL, message, name)
        vintages = _build_pending(plan, excluded_models=model_failures)
        failure = describe_failures(_audit_groups({series_id: vintages}).get(series_id, []))
    if failure:
        raise MetalcastError(
            f"The new forecast of {series_id} failed the output audit and was not published: "
            f"{failure}. Check its newest prices and its models, and run again."
        )
    return vintages


def _write_vintages(run: RunContext, series_id: str, vintages: Vintages) -> None:
    with run.home.warehouse.begin_write() as connection, limit_blas_threads():
        # Since the build, the inputs may have changed, or another run may have published the same.
        if run.home.settings.is_outdated():
            return
        plan = run.refresh_plan(connection, series_id)
        expected_keys = {expected.key: expected.metadata.inputs_key for expected in plan.expected}
        issued = plan.read_stored_vintages(connection, list(vintages))
        new_vintages = [
            (vintage, pending.metadata)
            for pending, vintage in vintages.items()
            if expected_keys.get(pending.key) == pending.metadata.inputs_key
            and plan.is_missing(pending, issued)
        ]
        if new_vintages:
            add_vintages(connection, series_id, new_vintages, run.request.run_id)
            write_scores(connection, series_id)
            record_training(connection, plan)
        if run.updates_current_status(connection, series_id):
            record_latest_headline(connection, plan)
    run.published_counts[series_id] = len(new_vintages)
    log.info("%s: %d vintages published", series_id, len(new_vintages))


def _build_pending(plan: SeriesPlan, excluded_models: Collection[str] = ()) -> Vintages:
    with limit_blas_threads():
        # None for a model that failed; empty for one that has too little history.
        predictions = {
            name: plan.predictions.read_log_returns(name, plan.list_required_origins(name))
            for name in plan.walk.models
            if name not in excluded_models
        }
        log_returns = {name: by_origin for name, by_origin in predictions.items() if by_origin}
        missing_models = [
            name for name in plan.walk.blended_models if predictions.get(name) is None
        ]
        if missing_models and log_returns.keys().isdisjoint(plan.walk.blended_models):
            raise MetalcastError(
                f"No model has a prediction for {plan.series.id}. Correct the models' failures, "
                "which the run reports, and run again."
            )
        builder, vintages = VintageBuilder(plan.walk, log_returns), {}
        for pending in plan.pending:
            name, metadata = pending.key.model, pending.metadata
            # The latest headline falls back on the remaining models. A backtest needs them all.
            if name == HEADLINE and (metadata.is_full or not missing_models):
                metadata = metadata.with_missing_models(missing_models)
            elif name not in log_returns:
                continue
            vintage = builder.build_vintage(
                name, pending.origin, pending.key.edition, metadata.is_full
            )
            vintages[pending._replace(metadata=metadata)] = _add_issue_times(plan, pending, vintage)
        return vintages


def _add_issue_times(plan: SeriesPlan, pending: PendingVintage, vintage: Vintage) -> Vintage:
    """Return `vintage` with the run's `as_of_date`, and with `is_late` on each forecast row."""
    now, is_live = clock.get_now(), pending.metadata.kind == LIVE
    rows = [
        row | {"is_late": is_live and now > plan.series.get_fixing_datetime(row["target_date"])}
        for row in vintage.forecasts
    ]
    as_of_date = vintage.as_of_date
    if pending.metadata.is_full:
        as_of_date = plan.as_of + timedelta(days=vintage.edition.days_after)
    return replace(vintage, as_of_date=as_of_date, forecasts=rows)
