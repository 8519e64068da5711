"""Stage: train or update one part of one model, and cache its predictions."""

from metalcast.domain.faults import FaultKind
from metalcast.pipeline.context import RunContext


def list_model_parts(run: RunContext) -> list[tuple[str, int]]:
    """Return the model name and part index of each unit that is trained independently."""
    return [(name, part) for name, model in run.models.items() for part in range(model.parts)]


def train_model_part(run: RunContext, model_name: str, part: int, series_id: str) -> None:
    with run.isolate_failures(series_id, FaultKind.MODEL, model_name):
        plan = run.get_plan(series_id)
        plan.predictions.predict(model_name, part, plan.list_required_origins(model_name))
