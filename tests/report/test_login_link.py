"""The plugin's page for a request without a login."""

import html
import os
import re
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from metalcast.orchestration.airflow_home import get_bundled_directory

pytestmark = pytest.mark.integration

SERIES_ID = 'lme_tin&x="<'
REQUEST_PAGE = """
import runpy, sys
from airflow.api_fastapi.app import init_auth_manager
from fastapi.testclient import TestClient

app = runpy.run_path(sys.argv[1])["build_app"]()
init_auth_manager(app)
print(TestClient(app).get("/", params={"series": sys.argv[2]}).text)
"""


def test_login_link_redirects_to_requested_series(tmp_path):
    plugin = get_bundled_directory("plugins") / "metalcast_forecasts.py"
    page = subprocess.check_output(
        [sys.executable, "-c", REQUEST_PAGE, plugin, SERIES_ID],
        env=os.environ | {"AIRFLOW_HOME": str(tmp_path)},
        text=True,
    )
    link = html.unescape(re.search(r'href="([^"]+)">Log in again', page)[1])
    target = urlsplit(parse_qs(urlsplit(link).query)["next"][0])
    assert (target.path, parse_qs(target.query)) == ("/metalcast/", {"series": [SERIES_ID]})
