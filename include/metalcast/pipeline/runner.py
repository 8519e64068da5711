"""The order of a run's stages, shared by the commands and the DAG's `finish` task."""

from concurrent.futures import ThreadPoolExecutor

from metalcast.domain.sources import SOURCES
from metalcast.home import Home
from metalcast.monitoring.run_result import RunResult
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.stages.decompose import decompose_series
from metalcast.pipeline.stages.finish import finish_run
from metalcast.pipeline.stages.ingest import ingest_source
from metalcast.pipeline.stages.publish import SeriesVintages, build_vintages, publish_vintages
from metalcast.pipeline.stages.train import list_model_parts, train_model_part
from metalcast.pipeline.stages.validate import validate_prices
from metalcast.pipeline.workers import map_stage
from metalcast.progress import ProgressTracker, skip_tracking


def run_stages(run: RunContext, track: ProgressTracker = skip_tracking) -> RunResult:
    """Fetch, if the request asks for it, and run every later stage."""
    with run.home.warehouse.reuse_connections():
        if run.request.fetch:
            fetch_sources(run.home, run.series_ids, track)
        return process_stored_prices(run, run.home.settings.worker_count, track)


def fetch_sources(
    home: Home, series_ids: list[str], track: ProgressTracker = skip_tracking, revise: bool = False
) -> dict[str, str]:
    """Fetch from all sources concurrently. Return the error messages by series id."""
    with home.warehouse.reuse_connections(), ThreadPoolExecutor(len(SOURCES)) as pool:
        results = pool.map(
            lambda source: ingest_source(home, source, series_ids, track, revise), SOURCES
        )
        return {name: failure for failures in results for name, failure in failures.items()}


def process_stored_prices(
    run: RunContext,
    core_count: int = 1,
    track: ProgressTracker = skip_tracking,
    should_forecast: bool = True,
) -> RunResult:
    """Validate, forecast and check the result. With a `core_count` of 1, start no worker.

    Each stage skips work that is already stored, so this also resumes an interrupted run.
    """
    validate_prices(run.home, track)
    if should_forecast and (series_ids := run.list_pending_series()):
        _forecast_series(run, series_ids, core_count, track)
    return finish_run(run)


def _forecast_series(
    run: RunContext, series_ids: list[str], core_count: int, track: ProgressTracker
) -> None:
    """Build each series' vintages in a worker, and audit and write them in this process."""
    worker_count = core_count - 1
    # In a routine run, importing Great Expectations occupies one core for most of the time.
    if worker_count and not all(run.get_plan(name).is_routine() for name in series_ids):
        worker_count = core_count
        if len(series_ids) < core_count:
            _cache_predictions(run, series_ids, core_count, track)
    arguments = [(series_id,) for series_id in series_ids]
    with map_stage(run, _predict_and_build, arguments, worker_count) as results:
        publish_vintages(run, track(results, "Forecasting", len(series_ids)))


def _predict_and_build(run: RunContext, series_id: str) -> SeriesVintages:
    decompose_series(run, series_id)
    for model_name, part in list_model_parts(run):
        train_model_part(run, model_name, part, series_id)
    return build_vintages(run, series_id)


def _cache_predictions(
    run: RunContext, series_ids: list[str], core_count: int, track: ProgressTracker
) -> None:
    """Parallelise within each series, when there are too few series to occupy every core."""
    for series_id in series_ids:
        decompose_series(run, series_id, core_count, track)
    arguments = [(*part, name) for name in series_ids for part in list_model_parts(run)]
    with map_stage(run, train_model_part, arguments, core_count) as results:
        list(track(results, "Training and predicting", len(arguments)))
