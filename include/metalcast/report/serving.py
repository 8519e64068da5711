"""The Forecasts page of a home, as a file or for Airflow to serve."""

from http import HTTPStatus
from pathlib import Path

from metalcast.errors import MetalcastError
from metalcast.file_permissions import write_output_file
from metalcast.home import Home, open_home_read_only
from metalcast.report.forecast_page import render_forecast_page
from metalcast.report.html import render_message
from metalcast.settings import load_settings
from metalcast.warehouse.stores.spend import read_latest_spend_vintage


def write_report(home: Home, path: Path | None) -> Path:
    """Write the page to `path`, by default report.html in the home, and return the path."""
    path = (path or home.settings.home / "report.html").absolute()
    content = render_forecast_page(home, is_served=False).encode()
    with home.warehouse.begin_read() as connection:
        vintage = read_latest_spend_vintage(connection)
    write_output_file(path, content, is_confidential=bool(vintage and vintage.book["exposures"]))
    return path


def render_page_response(series_id: str | None = None) -> tuple[str, int]:
    """Return the served page of `series_id` and its HTTP status code."""
    try:
        home = open_home_read_only(load_settings())
        page = render_forecast_page(home, is_served=True, series_id=series_id)
    except MetalcastError as error:
        message = render_message("The forecasts cannot be shown.", str(error))
        return message, HTTPStatus.SERVICE_UNAVAILABLE
    is_known = not series_id or series_id in home.catalog.list_forecast_ids()
    return page, HTTPStatus.OK if is_known else HTTPStatus.NOT_FOUND
