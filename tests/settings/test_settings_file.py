"""Encodings and number formats of `metalcast.toml`, and the default worker count."""

import os
import subprocess
import sys

import pytest

from metalcast.errors import MetalcastError
from metalcast.settings import load_settings

TEXT = '# Werk Süd, in €\r\n[exposures."Süd"]\r\nseries = "lme_copper"\r\nquantity = 400\r\n'
EXPOSURE = '[exposures.wire]\nseries = "lme_copper"\n'
OTHER_SETTINGS = "\n[series.lme_tin]\nenabled = false\n[series.lme_zinc]\nbudgets = {2027 = 5}\n"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8", "utf-8-sig"])
def test_windows_encodings_are_decoded(tmp_path, encoding):
    byte_order_mark = "\ufeff" * (encoding == "utf-16-be")
    (tmp_path / "metalcast.toml").write_bytes((byte_order_mark + TEXT).encode(encoding))
    settings = load_settings(tmp_path)
    assert settings.book.exposures["Süd"].quantity == 400
    assert not settings.is_outdated()


@pytest.mark.parametrize(
    "line",
    [
        'hedges = [{ from = "2027-02", to = "2027-06", quantity = 200, price = 47,300 }]',
        "quantity = 47,300",
        "quantity = 47 300",
        "quantity = 47'300",
        "quantity = 47.300,50",
        "quantity = 47.300.000",
        'quantity = "47,300"',
        "quantity = 1\n[spend]\nbudgets = { 2028 = 47,300,000 }",
    ],
)
def test_spend_number_with_separators_gets_remedy_and_keeps_other_settings(tmp_path, line):
    (tmp_path / "metalcast.toml").write_text(EXPOSURE + line + OTHER_SETTINGS)
    settings = load_settings(tmp_path)
    assert not settings.build_catalog()["lme_tin"].enabled
    assert settings.build_catalog()["lme_zinc"].budgets == {"2027": 5}
    with pytest.raises(MetalcastError, match="11800, 11_800") as raised:
        assert settings.book
    assert "47" not in str(raised.value)


@pytest.mark.parametrize(
    "budgets",
    ["budgets = { 2027 = 17,000 }", "budgets = {\n2027 = 17,000\n}", "budgets.2027 = 17,000"],
)
def test_series_budget_with_separators_keeps_other_series_keys(tmp_path, budgets):
    (tmp_path / "metalcast.toml").write_text(f"[series.lme_tin]\n{budgets}\nallowed_lag = 7")
    settings = load_settings(tmp_path)
    assert settings.build_catalog()["lme_tin"].allowed_lag == 7
    with pytest.raises(MetalcastError, match="line 2, column"):
        assert settings.book


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[forecast]\npaths = 2,000", "line 5, .*thousands separators"),
        ("[series.lme_tin\nenabled = false", "line 4, "),
        ("series.lme_tin]\nenabled = false", "line 4, "),
    ],
)
def test_syntax_error_after_spend_settings_names_line(tmp_path, text, cause):
    (tmp_path / "metalcast.toml").write_text(f"{EXPOSURE}quantity = 1\n{text}")
    with pytest.raises(MetalcastError, match=cause) as raised:
        load_settings(tmp_path)
    assert "metalcast init" not in str(raised.value)


@pytest.mark.skipif(sys.platform != "linux", reason="CPU affinity is a Linux feature")
def test_default_worker_count_follows_cpu_affinity():
    program = (
        f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
        "from metalcast.settings import load_settings; print(load_settings().worker_count)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
