"""A Chromium browser restricted to local files and the loopback interface."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import require_program


@contextmanager
def launch_chromium():
    program = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        disable_dns = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[disable_dns])
        yield browser
        browser.close()


@contextmanager
def open_guarded_page(browser, width=1400, **options):
    """Yield a page, and fail if it throws or requests a URL other than a file or loopback."""
    errors = []

    def filter_request(route):
        if route.request.url.startswith(("file:", "http://127.0.0.1:")):
            route.continue_()
        else:
            errors.append(route.request.url)
            route.abort()

    page = browser.new_page(viewport={"width": width, "height": 900}, **options)
    page.set_default_timeout(90_000)
    page.route("**/*", filter_request)
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert not errors, errors


def measure_brightness(frame, selector="body", style="backgroundColor"):
    """Return the mean RGB value of `style` at `selector`, from 0 (black) to 1 (white)."""
    colour = frame.locator(selector).first.evaluate(f"node => getComputedStyle(node).{style}")
    return sum(map(int, colour.removeprefix("rgb(").rstrip(")").split(","))) / (3 * 255)
