"""The report is complete on narrow screens, in print, in dark mode and without JavaScript."""

import re
import subprocess

import pytest

from metalcast.report import formats
from tests.report.faulty_home import OLD_HELD_CLOSE, SERIES
from tests.report.page_queries import FIND_CLIPPED_ELEMENTS
from tests.support.browser import measure_brightness
from tests.support.servers import require_program


@pytest.mark.parametrize("width", [390, 860, 900, 1400])
def test_no_element_is_clipped_at_any_width(faulty_home, visit, width):
    page = visit(faulty_home.report, width=width)
    page.click("#older summary")
    assert page.locator(".overview td:visible").count() == len(SERIES) * 6
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_charts_render_without_javascript(faulty_home, report, visit):
    page = visit(faulty_home.report, java_script_enabled=False)
    assert page.inner_text("main") == report.inner_text("main")
    for series_id in SERIES:
        line = page.locator(f"#series-{series_id} .plot .line path").last.bounding_box()
        assert line["width"] > 200
        assert line["height"] > 20


def test_back_navigation_works_after_reload(faulty_home, visit):
    page = visit(faulty_home.report)
    for name in ("LME tin", "LME lead"):
        page.get_by_role("link", name=name).click()
    page.reload()
    page.go_back()
    assert page.locator(":target").get_attribute("id") == "series-lme_tin"


def test_dark_mode_applies_on_screen_but_not_in_print(faulty_home, visit):
    page = visit(faulty_home.report, color_scheme="dark", java_script_enabled=False)
    price_line_style = (".plot .line:last-of-type path", "stroke")
    assert measure_brightness(page) < 0.2
    assert measure_brightness(page, *price_line_style) > 0.8
    page.emulate_media(media="print")
    assert measure_brightness(page) == 1
    assert measure_brightness(page, *price_line_style) < 0.3


def test_a4_pdf_has_every_series_and_horizon_unclipped(faulty_home, visit, tmp_path):
    page = visit(faulty_home.report)
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = [require_program("pdftotext"), "-layout", tmp_path / "report.pdf", "-"]
    text = subprocess.check_output(command, text=True)
    for row in faulty_home.read_view("latest", horizon=[1, 5, 21, 63]):
        assert formats.format_price(row["origin_price"]) in text
        assert formats.format_range(row["lo_80"], row["hi_80"]) in text
    pdf_pages = [pdf_page for pdf_page in text.split("\f") if "Price and forecast" in pdf_page]
    assert [re.search(r"lme_\w+", pdf_page)[0] for pdf_page in pdf_pages] == SERIES
    assert str(OLD_HELD_CLOSE) in text

    # A4 is 703 pixels wide between its margins.
    page.set_viewport_size({"width": 703, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []
