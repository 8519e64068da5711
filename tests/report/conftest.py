from contextlib import ExitStack

import pytest

from tests.report.faulty_home import populate_home, write_report
from tests.support.browser import launch_chromium, open_guarded_page
from tests.support.homes import HomeDriver


@pytest.fixture(scope="session")
def faulty_home(tmp_path_factory):
    """Return a home that all tests share and none may modify."""
    home = HomeDriver(tmp_path_factory.mktemp("faulty"))
    populate_home(home)
    home.report = write_report(home)
    return home


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Return a function that opens `file` in a new tab, with Playwright's page `options`."""
    with ExitStack() as tabs:

        def open_file(file, **options):
            page = tabs.enter_context(open_guarded_page(browser, **options))
            page.goto(file.as_uri())
            return page

        yield open_file


@pytest.fixture(scope="module")
def report(browser, faulty_home):
    """Return the page of `faulty_home`'s report, for tests that only read it."""
    with open_guarded_page(browser) as page:
        page.goto(faulty_home.report.as_uri())
        yield page
