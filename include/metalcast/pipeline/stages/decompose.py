"""Stage: compute and cache one EEMD per origin, of the price window that ends there."""

from metalcast.domain.faults import FaultKind
from metalcast.pipeline.context import RunContext
from metalcast.progress import ProgressTracker, skip_tracking


def decompose_series(
    run: RunContext, series_id: str, threads: int = 1, track: ProgressTracker = skip_tracking
) -> None:
    for name, model in run.models.items():
        if model.uses_components:
            with run.isolate_failures(series_id, FaultKind.MODEL, name):
                plan = run.get_plan(series_id)
                plan.predictions.decompose(name, plan.list_required_origins(name), threads, track)
