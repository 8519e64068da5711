import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import receivers
from tests.support.browser import launch_chromium, open_guarded_page
from tests.support.homes import HomeDriver
from tests.support.nights import NightlyRunner
from tests.support.price_sites import PriceSites
from tests.support.servers import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")

_INTEGRATION_FIXTURES = re.compile(r"(\w+_)?homes?|postgres|browser(_page)?|real_data")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that `make test-quick` skips, if their fixtures identify them."""
    for item in items:
        if any(map(_INTEGRATION_FIXTURES.fullmatch, item.fixturenames)):
            item.add_marker(pytest.mark.integration)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test, and no process that one starts, reaches a real home, site or warehouse."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            is_setting = name.startswith(("METALCAST", "AIRFLOW")) and name != "METALCAST_REAL_DATA"
            if is_setting or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("METALCAST_HOME", str(tmp_path_factory.mktemp("unused-home")))
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("loopback_only")))
        with PriceSites() as empty_sites:
            for name, url in empty_sites.environment.items():
                patch.setenv(name, url)
            yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("METALCAST_REAL_DATA"):
        pytest.skip("METALCAST_REAL_DATA is unset: real prices are licensed and not shipped")
    return Path(os.environ["METALCAST_REAL_DATA"])


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def home(tmp_path):
    return HomeDriver(tmp_path / "home")


@pytest.fixture
def reference_home(tmp_path):
    """A second home, to compare with."""
    return HomeDriver(tmp_path / "reference")


@pytest.fixture(params=["sqlite", "postgresql"])
def any_home(request, tmp_path):
    url = (
        request.getfixturevalue("postgres").create_database() if request.param != "sqlite" else None
    )
    return HomeDriver(tmp_path / "home", url)


@pytest.fixture
def browser_page():
    with launch_chromium() as browser, open_guarded_page(browser) as page:
        yield page


@pytest.fixture
def nights(home):
    with PriceSites() as sites:
        yield NightlyRunner(home, sites)


@pytest.fixture
def alert_webhook(home):
    """A webhook that the home's settings file names."""
    with receivers.make_webhook() as receiver:
        home.configure("operation", alert_urls=[receiver.url])
        yield receiver
