"""Each feed's parser, on synthetic responses and on saved real pages."""

import json
from datetime import date

import pytest

from metalcast.domain.catalog import Series
from metalcast.sources.feeds import sge, sina, westmetall
from metalcast.sources.feeds.errors import ResponseFormatError, SiteError
from tests.support.price_sites import CATALOG

SERIES = {key: Series(id=key, **entry) for key, entry in CATALOG.items()}
HEADER = ("date", "LME Tin Cash-Settlement", "LME Tin 3-month")
GOOD_LINES = [("04. March 2031", "21,000.50", "9.00"), ("03. March 2031", "999.00", "9.00")]
GOOD_ROWS = [(date(2031, 3, 3), 999), (date(2031, 3, 4), 21000.5)]


def render_page(*lines):
    rows = "".join(f"<tr><td>{'</td><td>'.join(cells)}</td></tr>" for cells in lines)
    return f"<html><body><table>{rows}</table></body></html>"


def parse_tin(text):
    return westmetall.parse_year(text, SERIES["lme_tin"], 2031)


def test_columns_are_found_by_header():
    assert parse_tin(render_page(*(line[::-1] for line in [HEADER, *GOOD_LINES]))) == GOOD_ROWS


@pytest.mark.parametrize("cell", ["-", "", "&nbsp;", "0.00"])
def test_missing_price_is_dropped_without_warning(cell, caplog):
    assert (
        parse_tin(render_page(HEADER, ("05. March 2031", cell, "9.00"), *GOOD_LINES)) == GOOD_ROWS
    )
    assert not caplog.records


@pytest.mark.parametrize(
    "line",
    [
        ("05. March 2031", "21.000,50", "9.00"),
        ("05. March 2031", "21,00", "9.00"),
        ("05. March 2031", "21.000", "9.00"),
        ("05. March 2013", "21,000.00", "9.00"),
        ("05. März 2031", "21,000.00", "9.00"),
        ("32. March 2031", "21,000.00", "9.00"),
        ("05. March 2031", "9.00"),
    ],
)
def test_one_invalid_row_is_skipped_and_four_fail(line, caplog):
    assert parse_tin(render_page(HEADER, line, *GOOD_LINES)) == GOOD_ROWS
    assert "lme_tin: skipped the unreadable row" in caplog.text
    with pytest.raises(ResponseFormatError, match="cannot read 4 of the rows"):
        parse_tin(render_page(HEADER, *[line] * 4, *GOOD_LINES * 9))


def test_conflicting_duplicates_are_kept_and_identical_ones_merged():
    rows = parse_tin(render_page(HEADER, *GOOD_LINES * 2, ("04. March 2031", "22,000.00", "9.00")))
    assert rows == [*GOOD_ROWS, (date(2031, 3, 4), 22000)]


def test_truncated_page_is_rejected():
    text = render_page(HEADER, *GOOD_LINES)
    for length in range(len(text)):
        with pytest.raises(ResponseFormatError, match="truncated"):
            parse_tin(text[:length])


def test_captcha_text_blocks_only_page_without_prices():
    assert (
        parse_tin(render_page(HEADER, *GOOD_LINES).replace("<body>", "<body>captcha")) == GOOD_ROWS
    )
    with pytest.raises(SiteError, match="blocked"):
        parse_tin(render_page(("Solve this captcha",)))


def test_sina_bars_are_sorted_and_blanks_dropped():
    closes = {"2031-03-04": "21000.500", "2031-03-05": "", "2031-03-03": "999", "2031-03-06": "0"}
    bars = json.dumps([{"date": day, "close": close} for day, close in closes.items()])
    assert sina.parse_closes(f"var t=({bars});", SERIES["lme_tin_close"]) == GOOD_ROWS


def test_sge_accepts_numbers_or_strings_and_drops_zero_bars():
    bars = [
        ["2031-03-03", 990, 999, 980, 1010],
        ["2031-03-04", "21000", "21000.5", "20000", "22000"],
        ["2031-03-05", 0, 0, 0, 0],
    ]
    assert sge.parse_closes(json.dumps({"time": bars}), SERIES["gold_shanghai"]) == GOOD_ROWS


@pytest.mark.parametrize(
    ("site", "text"),
    [
        (sina, ""),
        (sina, "var t=(null);"),
        (sina, "var t=([1, 2]);"),
        (sina, 'var t=([{"date": "2031-03-03", "close": "nan"}]);'),
        (sina, 'var t=([{"date": "2031-03-03", "close": "-5"}]);'),
        (sina, 'var t=([{"date": null, "close": "5"}]);'),
        (sge, ""),
        (sge, "[]"),
        (sge, '{"time": []}'),
        (sge, '{"time": [[]]}'),
        (sge, '{"time": [["2031-03-03", 5, 5, 5, 5, 5]]}'),
    ],
)
def test_unexpected_json_is_rejected(site, text):
    with pytest.raises(ResponseFormatError):
        site.parse_closes(text, SERIES["gold_shanghai"])


@pytest.mark.parametrize(
    ("name", "series_id", "count", "last_day"),
    [
        ("gold", "gold_london", 170, date(2026, 9, 4)),
        ("lead", "lme_lead", 181, date(2026, 9, 18)),
        ("lead", "lme_lead_3m", 181, date(2026, 9, 18)),
    ],
)
def test_real_pages_are_parsed(real_data, caplog, name, series_id, count, last_day):
    text = (real_data / "responses" / f"westmetall_{name}_2026.html").read_text("utf-8")
    rows = westmetall.parse_year(text, SERIES[series_id], 2026)
    assert (len(rows), rows[0][0], rows[-1][0]) == (count, date(2026, 1, 2), last_day)
    assert not caplog.records
    with pytest.raises(ResponseFormatError, match="another metal"):
        westmetall.parse_year(text, SERIES["lme_tin"], 2026)
