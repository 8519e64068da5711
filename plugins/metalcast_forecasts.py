"""The Forecasts page in the Airflow UI, for users who may read the nightly DAG."""

from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from fastapi import FastAPI

PREFIX = "/metalcast"
_BASE_PATH = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")
# The page shows what the buyer spends, so a login alone is not enough.
_REQUIRED_DAG_ID = "metalcast_nightly"
_NO_STORE = {"Cache-Control": "no-store"}
_ERROR_MESSAGES = {
    401: ("You are not logged in.", "Your login has ended, or you have not made one."),
    403: (
        "You may not see the forecasts.",
        f"They are for users who may read the DAG `{_REQUIRED_DAG_ID}`. Ask Airflow's "
        "administrator; or, if you could see them before, your login is no longer valid.",
    ),
}
_NOT_FOUND_MESSAGE = (
    "There is no such page.",
    "",
    ("Go to the forecasts", f"{_BASE_PATH}{PREFIX}/"),
)


def build_login_url(series_id: str | None) -> str:
    """Return Airflow's login URL, which redirects back to the page of `series_id`."""
    query = f"?{urlencode({'series': series_id})}" if series_id else ""
    return f"{_BASE_PATH}/api/v2/auth/login?{urlencode({'next': f'{_BASE_PATH}{PREFIX}/{query}'})}"


def build_app() -> FastAPI:
    from airflow.api_fastapi.core_api.security import requires_access_dag
    from fastapi import Depends, FastAPI, Request
    from fastapi.responses import HTMLResponse
    from starlette.exceptions import HTTPException

    # A plugin's routes are public by default, and its API docs and mounts always are.
    access_check = requires_access_dag("GET", param_dag_id=_REQUIRED_DAG_ID)
    app = FastAPI(dependencies=[Depends(access_check)], openapi_url=None)

    @app.get("/")
    def get_page(series: str | None = None) -> HTMLResponse:
        from metalcast.report.serving import render_page_response

        return HTMLResponse(*render_page_response(series), headers=_NO_STORE)

    @app.get("/{_path:path}")
    def reject_unknown_path(_path: str) -> None:
        raise HTTPException(404)

    @app.exception_handler(HTTPException)
    def render_error(request: Request, error: HTTPException) -> HTMLResponse:
        from metalcast.report.html import render_message

        if error.status_code in _ERROR_MESSAGES:
            link = ("Log in again", build_login_url(request.query_params.get("series")))
            message = render_message(*_ERROR_MESSAGES[error.status_code], link)
        else:
            message = render_message(*_NOT_FOUND_MESSAGE)
        return HTMLResponse(message, error.status_code, headers=_NO_STORE)

    return app


class MetalcastPlugin(AirflowPlugin):
    name = "metalcast"

    # A property, because every task loads the plugin and only the API server needs FastAPI.
    @property
    def fastapi_apps(self) -> list[Any]:  # type: ignore[override]
        return [{"app": build_app(), "url_prefix": PREFIX, "name": "metalcast"}]

    external_views = [  # noqa: RUF012
        {
            "name": "Forecasts",
            "href": f"{_BASE_PATH}{PREFIX}/",
            "destination": "nav",
            "url_route": "forecasts",
            "nav_top_level": True,
        }
    ]
