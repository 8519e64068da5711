"""The Compose profile's own commands and settings, as plain processes, checked in a browser.

`make check-dashboard` runs it. It needs Superset's environment, so `make test` leaves it out.
"""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg2
import pytest
import yaml
from playwright.sync_api import expect

from metalcast.domain.faults import FaultKind
from metalcast.warehouse.stores.state import set_fault
from tests.dashboard.simulation import METALS, simulate_nights
from tests.support.compose_file import ROOT, generate_secrets, interpolate_compose_file
from tests.support.homes import HomeDriver
from tests.support.servers import execute_sql, find_free_port, wait_until

DASHBOARD_DIRECTORY = ROOT / "dashboard"
CHARTS = [
    yaml.safe_load(path.read_text()) for path in DASHBOARD_DIRECTORY.glob("bundle/charts/*.yaml")
]
SECRETS = generate_secrets()
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def services(postgres):
    """Return the Compose services, with local paths and addresses."""
    execute_sql(
        postgres.url("postgres"),
        f"CREATE ROLE metalcast LOGIN CREATEROLE PASSWORD '{SECRETS['WAREHOUSE_PASSWORD']}'",
    )
    execute_sql(postgres.url("postgres"), "CREATE DATABASE metalcast OWNER metalcast")
    text = interpolate_compose_file(SECRETS).replace(
        "@postgres:5432", f"@127.0.0.1:{postgres.port}"
    )
    return yaml.safe_load(text.replace("/opt/metalcast", str(ROOT)))["services"]


@pytest.fixture(scope="module")
def home(services, tmp_path_factory):
    service = services["superset-role"]
    url = service["environment"]["METALCAST_WAREHOUSE_URL"]
    home = HomeDriver(tmp_path_factory.mktemp("home"), url)
    simulate_nights(home)
    environment = home.environment | build_service_environment(service, Path(sys.executable).parent)
    environment["METALCAST_HOME"] = str(home.directory)
    subprocess.run(service["command"], env=environment, check=True, timeout=120)
    return home


def build_service_environment(service, bin_directory):
    variables = {name: str(value or "") for name, value in service["environment"].items()}
    return variables | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def run_superset(service, directory):
    address, log = f"127.0.0.1:{find_free_port()}", directory / "output.log"
    variables = {"SUPERSET_HOME": str(directory), "HOME": str(directory)}
    with log.open("w") as output:
        server = subprocess.Popen(
            [*service["command"][:-1], address],
            env=os.environ
            | build_service_environment(service, DASHBOARD_DIRECTORY / ".venv/bin")
            | variables,
            cwd=directory,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def is_healthy():
        assert server.poll() is None, log.read_text()[-4000:]
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://{address}/health").is_success

    try:
        wait_until(is_healthy, "Superset")
        yield f"http://{address}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert [name for name, secret in SECRETS.items() if secret in log.read_text()] == []


def open_dashboard(page, url, password):
    # Superset renders only the charts in the viewport.
    page.set_viewport_size({"width": 1500, "height": 2180})
    page.goto(f"{url}/superset/dashboard/metalcast/")
    page.fill("#username", "admin")
    page.fill("#password", password)
    page.click("[type=submit]")
    expect(page.locator(".chart-slice")).to_have_count(len(CHARTS))


def find_chart(page, title):
    return page.locator(".chart-slice").filter(has=page.get_by_text(title, exact=True))


def test_superset_role_reads_views_but_no_table(home, services):
    url = services["superset"]["environment"]["SUPERSET_WAREHOUSE_URL"].replace("+psycopg2", "")
    assert execute_sql(url, "SELECT count(*) FROM bi_status") == [(len(METALS),)]
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        execute_sql(url, "SELECT * FROM prices")


def test_login_page_usage_report_sets_no_cookie(services, tmp_path, browser_page):
    """A cookie in the response would replace that of a concurrent login."""
    with run_superset(services["superset"], tmp_path) as url:
        with browser_page.expect_request(lambda request: request.method == "POST") as report:
            browser_page.goto(f"{url}/login/")
        # Sent again, as Playwright does not show a beacon's redirect.
        response = browser_page.request.post(report.value.url, max_redirects=0)
        assert "set-cookie" not in response.headers
        assert response.ok
        browser_page.goto("about:blank")


def test_every_chart_renders_data_and_survives_restart(home, services, tmp_path, browser_page):
    page, service, responses = browser_page, services["superset"], []
    page.on(
        "response", lambda response: "/chart/data" in response.url and responses.append(response)
    )
    with run_superset(service, tmp_path) as url:
        assert httpx.get(f"{url}/api/v1/dashboard/").status_code == 401
        open_dashboard(page, url, SECRETS["SUPERSET_ADMIN_PASSWORD"])
        for chart in CHARTS:
            selector = "tbody td" if chart["viz_type"] == "table" else "canvas"
            expect(find_chart(page, chart["slice_name"]).locator(selector).first).to_be_visible()
        assert len(responses) >= len(CHARTS)
        for response in responses:
            [result] = response.json()["result"]
            empty = [c for c in result["colnames"] if all(r[c] is None for r in result["data"])]
            assert empty == [], result["query"]
        forecast_table = find_chart(page, "Today's forecasts")
        for name in METALS:
            forecast = home.read_next_day_forecast(f"lme_{name}")["forecast"]
            expect(forecast_table.locator("tr", has_text=name)).to_contain_text(f"{forecast:,.2f}")
        if screenshot_path := os.environ.get("PICTURE"):
            page.wait_for_timeout(2000)
            page.screenshot(path=screenshot_path)

        with home.opened.warehouse.begin_write() as connection:
            set_fault(connection, "lme_tin", FaultKind.FETCH, "HTTP 500")
        page.emulate_media(color_scheme="dark")
        page.reload()
        for title in ("Today's forecasts", "Pipeline health"):
            expect(find_chart(page, title).locator("tbody tr").first).to_contain_text("failed")
        if screenshot_path := os.environ.get("DARK_PICTURE"):
            expect(
                find_chart(page, "The next three months").locator("canvas").first
            ).to_be_visible()
            page.wait_for_timeout(2000)
            page.screenshot(path=screenshot_path)
        page.goto("about:blank")

    page.context.clear_cookies()
    service["environment"]["SUPERSET_ADMIN_PASSWORD"] = "a new password"
    with run_superset(service, tmp_path) as url:
        open_dashboard(page, url, "a new password")
        expect(find_chart(page, "Today's forecasts")).to_contain_text("Simulated zinc")
        page.goto("about:blank")
