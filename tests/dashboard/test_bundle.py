"""The dashboard's queries on PostgreSQL and its colours, without starting Superset."""

import json
import re
from pathlib import Path

import pytest
import yaml

from metalcast.domain.faults import FaultKind
from metalcast.warehouse.stores.incidents import Incident, record_incidents
from metalcast.warehouse.stores.state import set_fault
from tests.support.homes import HomeDriver
from tests.support.servers import execute_sql

BUNDLE = Path(__file__).parents[2] / "dashboard/bundle"


@pytest.fixture
def home(postgres, tmp_path):
    return HomeDriver(tmp_path, postgres.create_database())


def query_chart(home, name, column):
    """Return one column of a table chart, with the chart's order and row limit."""
    chart = yaml.safe_load((BUNDLE / f"charts/{name}.yaml").read_text())
    datasets = [yaml.safe_load(path.read_text()) for path in BUNDLE.glob("datasets/*/*.yaml")]
    [sql] = (dataset["sql"] for dataset in datasets if dataset["uuid"] == chart["dataset_uuid"])
    order = ", ".join(
        f"{key} {'ASC' if is_ascending else 'DESC'}"
        for key, is_ascending in map(json.loads, chart["params"]["order_by_cols"])
    )
    query = f"SELECT {column} FROM ({sql}) t ORDER BY {order} LIMIT {chart['params']['row_limit']}"
    return [value for (value,) in execute_sql(home.url, query)]


def compute_luminance(colour):
    """Return the WCAG relative luminance of `#rrggbb`."""
    channels = (value / 255 for value in bytes.fromhex(colour[1:]))
    red, green, blue = (
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_held_prices_do_not_displace_open_failure(home):
    failure = {Incident("lme_zinc", True, "failed or stale", "failed or stale"): "HTTP 500"}
    held = {Incident("lme_tin", True, "price held", str(index)): "held" for index in range(150)}
    for incidents in (failure, held):
        with home.opened.warehouse.begin_write() as connection:
            record_incidents(connection, incidents, ())
    assert query_chart(home, "incidents", "message")[:2] == ["HTTP 500", "held"]


@pytest.mark.parametrize("chart", ["series_health", "todays_forecasts"])
def test_failed_series_is_listed_first(home, chart):
    with home.opened.warehouse.begin_write() as connection:
        set_fault(connection, "lme_zinc", FaultKind.FETCH, "HTTP 500")
    assert query_chart(home, chart, "state")[:2] == ["failed", "stale"]


@pytest.mark.parametrize("background", ["#ffffff", "#141414"])
def test_every_line_colour_contrasts_with_both_themes(background):
    dashboard = yaml.safe_load((BUNDLE / "dashboards/metalcast.yaml").read_text())
    colours = [*dashboard["metadata"]["label_colors"].values()]
    for path in BUNDLE.glob("charts/*.yaml"):
        colours += re.findall(r"color: '(#\w+)'", path.read_text())
    for colour in colours:
        low, high = sorted(map(compute_luminance, (colour, background)))
        assert (high + 0.05) / (low + 0.05) > 2, colour
