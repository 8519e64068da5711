"""Files that hold hedge prices or spend are private unless the operator has granted access."""

import os
import re
import shutil
import stat
import subprocess
from datetime import date
from pathlib import Path

import pytest

from tests.support.homes import LAST_DAY, make_metal_prices, travel_to_morning_after
from tests.support.spend_settings import configure_spend

EXPOSURE = '[exposures.sheet]\nseries = "lme_zinc"\nquantity = 10\n'
BI_GROUP_ID = 54322
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can assign any group")


@pytest.fixture(autouse=True)
def default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_modes(*paths):
    return [stat.S_IMODE(path.stat().st_mode) for path in paths]


def get_warehouse_modes(home):
    assert home.opened
    return get_modes(*home.directory.glob("warehouse.sqlite*"))


@travel_to_morning_after(LAST_DAY)
def test_files_become_private_once_they_hold_spend(home, reference_home, tmp_path):
    def write_outputs(name):
        paths = tmp_path / f"{name}.html", tmp_path / f"{name}.xlsx"
        home.run_cli("report", "--output", paths[0])
        home.run_cli("workbook", paths[1])
        return get_modes(*paths)

    home.load(make_metal_prices(first=date(2024, 3, 1)))
    home.run()
    assert get_warehouse_modes(home) == [0o644] * 3
    assert write_outputs("existing") == write_outputs("granted") == [0o644] * 2
    for path in tmp_path.glob("granted.*"):
        path.chmod(0o640)
    configure_spend(home, EXPOSURE)
    home.run()
    assert get_warehouse_modes(home) == [0o600] * 3
    assert write_outputs("existing") == write_outputs("new") == [0o600] * 2
    assert write_outputs("granted") == [0o640] * 2

    # A restored backup holds spend, though the settings of its home have no exposure.
    shutil.copyfile(
        home.directory / "warehouse.sqlite", reference_home.directory / "warehouse.sqlite"
    )
    assert get_warehouse_modes(reference_home) == [0o600] * 3


def test_world_access_granted_after_restriction_is_kept(home, caplog):
    configure_spend(home, EXPOSURE)
    assert get_warehouse_modes(home) == [0o600] * 3
    assert "no longer readable by every account" in caplog.text
    (home.directory / "warehouse.sqlite").chmod(0o644)
    assert get_warehouse_modes(home) == [0o644] * 3


@needs_root
def test_group_access_granted_before_restriction_is_kept(home):
    assert home.opened
    os.chown(home.directory / "warehouse.sqlite", -1, BI_GROUP_ID)
    configure_spend(home, EXPOSURE)
    assert get_warehouse_modes(home) == [0o640] * 3


@needs_root
def test_documented_commands_grant_group_access(home):
    configure_spend(home, EXPOSURE)
    assert get_warehouse_modes(home) == [0o600] * 3
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    script = re.search(r"(?s)```sh\n(chgrp.*?)```", manual)[1].replace(" bi ", f" {BI_GROUP_ID} ")
    subprocess.run(["sh", "-ec", script], cwd=home.directory, check=True)
    assert get_warehouse_modes(home) == [0o640] * 3
    assert {path.stat().st_gid for path in home.directory.glob("warehouse.sqlite*")} == {
        BI_GROUP_ID
    }
