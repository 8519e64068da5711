"""Reject a request to trigger a metalcast DAG with a future date.

Airflow starts such a run and then leaves it waiting for its date. Only one run is active at a
time, so it would block all others until then. This covers the UI, the REST API and other DAGs.
Airflow's CLI writes to the database directly, so `metalcast_run_listener` fails its runs on start.
"""

import re
from contextlib import suppress
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from metalcast import clock
from metalcast.pipeline.request import MAX_CLOCK_SKEW

_TRIGGER_PATH = re.compile(r"/api/v2/dags/metalcast_(nightly|backtest)/dagRuns$")
_OPERATOR_TRIGGER_PATH = re.compile(r"/execution/dag-runs/metalcast_(nightly|backtest)/[^/]+$")
_FIELDS = {"logical_date": "Logical Date", "run_after": "Run After"}


async def reject_future_runs(request: Any, call_next: Any) -> Any:
    from airflow.api_fastapi.core_api.datamodels.dag_run import TriggerDAGRunPostBody
    from airflow.api_fastapi.execution_api.datamodels.dagrun import TriggerDAGRunPayload
    from airflow.sdk.timezone import coerce_datetime
    from fastapi.responses import JSONResponse

    is_operator = _OPERATOR_TRIGGER_PATH.search(request.url.path)
    if request.method == "POST" and (is_operator or _TRIGGER_PATH.search(request.url.path)):
        body_model = TriggerDAGRunPayload if is_operator else TriggerDAGRunPostBody
        # Airflow itself rejects a body that cannot be parsed.
        with suppress(ValueError):
            body = body_model.model_validate(await request.json())
            for field, title in _FIELDS.items():
                timestamp = coerce_datetime(getattr(body, field))
                if timestamp and timestamp > clock.get_now() + MAX_CLOCK_SKEW:
                    detail = (
                        f"The {title} is in the future, and a run that waited for it would block "
                        "every other. Leave it at the present time, or empty."
                    )
                    return JSONResponse({"detail": detail}, 400)
    return await call_next(request)


class MetalcastTriggerGuard(AirflowPlugin):
    name = "metalcast_trigger_guard"

    # A property, because every task loads the plugin and only the API server needs Starlette.
    @property
    def fastapi_root_middlewares(self) -> list[Any]:  # type: ignore[override]
        from starlette.middleware.base import BaseHTTPMiddleware

        options = {"dispatch": reject_future_runs}
        return [{"middleware": BaseHTTPMiddleware, "kwargs": options, "name": self.name}]
