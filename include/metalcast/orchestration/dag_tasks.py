"""The bodies of the DAG's tasks, and the arguments of its mapped tasks. Airflow is not imported."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from itertools import batched, product
from math import ceil
from typing import Any

from metalcast.domain.faults import FaultKind
from metalcast.domain.sources import SOURCES
from metalcast.domain.vintages import BACKTEST, HEADLINE, LIVE
from metalcast.models.neural.recurrent import RecurrentModel
from metalcast.models.registry import MODELS
from metalcast.monitoring.alerts.conditions import describe_bi_state
from metalcast.monitoring.run_result import RunResult
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.lifecycle import close_run
from metalcast.pipeline.runner import process_stored_prices
from metalcast.pipeline.stages.decompose import decompose_series
from metalcast.pipeline.stages.publish import build_vintages, publish_vintages
from metalcast.pipeline.stages.train import list_model_parts, train_model_part
from metalcast.warehouse.bi.rows import read_status, read_view
from metalcast.warehouse.stores.state import read_source_failure

# A task that loads TensorFlow serves this many series, so more series make more tasks.
_MAX_SERIES_PER_TASK = 8


def plan_publish_tasks(run: RunContext) -> list[dict[str, Any]]:
    """Return the keyword arguments of each `publish` task.

    Each series gets a task, unless all its predictions are cached, as for a morning edition. A task
    would then take longer to start than to publish, so such series share one task per worker.
    """
    pending_ids = run.list_pending_series()
    unpredicted_ids = [name for name in pending_ids if _needs_predictions(run, name)]
    predicted_ids = [name for name in pending_ids if name not in unpredicted_ids]
    batch_size = ceil(len(predicted_ids) / run.home.settings.worker_count) or 1
    return [
        {
            "series_ids": batch,
            "label": _format_label(batch),
            "is_predicted": batch[0] in predicted_ids,
        }
        for batch in _split_batches(unpredicted_ids, 1) + _split_batches(predicted_ids, batch_size)
    ]


def plan_train_tasks(run: RunContext, series_ids: list[str]) -> list[dict[str, Any]]:
    """Return the keyword arguments of each `train` task: one model part for a batch of series."""
    # These share a task, because each runs for less time than a task takes to start.
    baselines = [
        name
        for name, model in run.models.items()
        if name in MODELS and not isinstance(model, RecurrentModel)
    ]
    groups = {"baselines": (baselines, 0)}
    for name, part in list_model_parts(run):
        if name not in baselines:
            part_title = f"{'component' if name == 'eemd_lstm' else name} {part + 1}"
            groups[part_title if run.models[name].uses_components else name] = [name], part
    return [
        {
            "models": model_names,
            "part": part,
            "series_ids": batch,
            "label": f"{title} ({_format_label(batch)})",
        }
        for title, (model_names, part) in groups.items()
        for batch in _split_batches(series_ids, _MAX_SERIES_PER_TASK)
    ]


def run_decompose_task(run: RunContext, series_ids: list[str]) -> RunResult:
    for series_id in series_ids:
        decompose_series(run, series_id, run.home.settings.worker_count)
    return RunResult(run.faults)


def run_train_task(
    run: RunContext, model_names: list[str], part: int, series_ids: list[str]
) -> RunResult:
    for series_id, model_name in product(series_ids, model_names):
        train_model_part(run, model_name, part, series_id)
    return RunResult(run.faults)


def run_publish_task(run: RunContext, series_ids: list[str]) -> RunResult:
    publish_vintages(run, (build_vintages(run, series_id) for series_id in series_ids))
    return RunResult(run.faults)


def run_finish_task(
    run: RunContext, tasks: Iterable[Mapping[str, Any]], try_number: int, is_first_try: bool
) -> RunResult:
    """Complete, check and close a DAG run, given the `task_id`, `map_index` and `state` of `tasks`.

    An operator may clear some tasks and leave others green, so upstream tasks may have used older
    prices, and this task forecasts whatever they left pending. It does not if that work may have
    killed another task or its own previous try, because it must survive to send the alert.
    `is_first_try` counts from the last clearing, which asks for the work to be tried again.
    """
    failed_tasks = [task for task in tasks if task["state"] == "failed"]
    ingest_indexes = {task["map_index"] for task in failed_tasks if task["task_id"] == "ingest"}
    # A task that was stopped before its expansion has the index -1, and stands for every source.
    failed_sources = [name for index, name in enumerate(SOURCES) if ingest_indexes & {index, -1}]
    should_forecast = is_first_try and (try_number > 1 or len(failed_tasks) == len(ingest_indexes))
    result = process_stored_prices(run, should_forecast=should_forecast)
    close_run(run, result, _describe_unfetched_sources(run, failed_sources))
    return result


def build_asset_events(run: RunContext) -> list[dict[str, Any]]:
    """Return the `extra` of one asset event for each series that this task has published."""
    return [
        {
            "series_id": series_id,
            "vintages": vintage_count,
            "as_of": str(run.request.as_of),
            "edition": run.request.edition.value,
            "kind": LIVE if run.request.is_live else BACKTEST,
        }
        for series_id, vintage_count in run.published_counts.items()
        if vintage_count
    ]


def summarize_run(run: RunContext) -> list[str]:
    """Return one line per series: what the whole DAG run published, and what BI shows."""
    origin_dates = defaultdict(set)
    with run.home.warehouse.begin_read() as connection:
        status = read_status(connection, run.request.as_of + timedelta(days=1))
        for row in read_view(connection, "bi_vintages", run_id=run.request.run_id, horizon=1):
            if row["model"] in (run.request.named_models or [HEADLINE]):
                origin_dates[row["series_id"]].add(row["origin_date"])
    lines = []
    for series_id in run.series_ids:
        dates = sorted(origin_dates[series_id])
        published = f"the forecast from {dates[0]}" if dates else "nothing new"
        if len(dates) > 1:
            published = f"forecasts from {len(dates)} origins, {dates[0]} to {dates[-1]}"
        state = f" BI shows {describe_bi_state(status[series_id])}" if run.request.is_live else ""
        lines.append(f"{series_id}: published {published}.{state}")
    return lines


def _split_batches(series_ids: list[str], size: int) -> list[list[str]]:
    return list(map(list, batched(series_ids, min(size, _MAX_SERIES_PER_TASK), strict=False)))


def _format_label(batch: list[str]) -> str:
    return f"{batch[0]} +{len(batch) - 1}" if len(batch) > 1 else batch[0]


def _needs_predictions(run: RunContext, series_id: str) -> bool:
    with run.isolate_failures(series_id, FaultKind.FORECAST):
        return run.get_plan(series_id).needs_predictions()
    return False


def _describe_unfetched_sources(run: RunContext, failed_sources: Collection[str]) -> dict[str, str]:
    """Return a message for each source in use whose task failed without recording a cause."""
    if not run.request.fetch:
        return {}
    catalog = run.home.catalog
    sources = {name: catalog[name].source for name in catalog.list_ids_to_fetch(run.series_ids)}
    with run.home.warehouse.begin_read() as connection:
        sources_with_cause = {
            source
            for series_id, source in sources.items()
            if read_source_failure(connection, series_id)
        }
    return {
        source: f"{source} was not fetched: its `ingest` task crashed, was killed or timed out. "
        "See that task's log, and run again."
        for source in failed_sources
        if source in sources.values() and source not in sources_with_cause
    }
