"""numba's on-disk cache of the sifting kernel, in new processes on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metalcast
from metalcast.decomposition.compiled_sifter import sift

pytestmark = pytest.mark.integration

SIGNALS = 9 + np.random.default_rng(0).normal(0, 0.02, (10, 256)).cumsum(axis=1)
SCRIPT = """
import numpy as np
from metalcast.decomposition.compiled_sifter import LANE_COUNT, _kernel, sift
modes = sift(np.load("signals.npy"), 5, 10)
np.savez("result.npz", modes=modes, lane_count=LANE_COUNT, is_cached=bool(_kernel.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    """The copy of `decomposition/`, with the cache files of the import above."""
    return (
        shutil.copytree(Path(metalcast.__file__).parent, tmp_path / "metalcast") / "decomposition"
    )


def sift_in_subprocess(directory, **variables):
    np.save(directory / "signals.npy", SIGNALS)
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "user-cache")} | variables
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=directory, check=True, env=environment)
    with np.load(directory / "result.npz") as result:
        return dict(result)


def make_unwritable(directory):
    """Replace `directory` by a file, which stops root too."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.touch()


def assert_compiled_once(directory):
    for expected_cached in (False, True):
        result = sift_in_subprocess(directory)
        assert result["is_cached"] == expected_cached
        np.testing.assert_array_equal(result["modes"], sift(SIGNALS, 5, 10))


@pytest.mark.usefixtures("package")
def test_unchanged_package_loads_cached_kernel(tmp_path):
    result = sift_in_subprocess(tmp_path)
    assert result["is_cached"]
    np.testing.assert_array_equal(result["modes"], sift(SIGNALS, 5, 10))


@pytest.mark.parametrize(
    ("file_name", "old", "new"),
    [("simd.py", '"fadd"', '"fsub"'), ("sifting_kernel.py", "MIN_EXTREMA = 3", "MIN_EXTREMA = 9")],
    ids=["simd", "constant"],
)
def test_editing_inlined_module_recompiles_kernel(package, tmp_path, file_name, old, new):
    path = package / file_name
    path.write_text(path.read_text().replace(old, new))
    assert not np.allclose(sift_in_subprocess(tmp_path)["modes"], sift(SIGNALS, 5, 10))


def test_truncated_cache_file_is_replaced(package, tmp_path):
    for path in package.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:1000])
    assert_compiled_once(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME applies on Linux only")
def test_read_only_package_uses_user_cache_directory(package, tmp_path):
    make_unwritable(package / "__pycache__")
    assert_compiled_once(tmp_path)


def test_kernel_runs_without_any_writable_cache_directory(package, tmp_path):
    make_unwritable(package / "__pycache__")
    make_unwritable(tmp_path / "user-cache")
    np.testing.assert_array_equal(sift_in_subprocess(tmp_path)["modes"], sift(SIGNALS, 5, 10))


@pytest.mark.usefixtures("package")
def test_generic_processor_gives_same_modes(tmp_path):
    result = sift_in_subprocess(tmp_path, NUMBA_CPU_NAME="generic")
    assert result["lane_count"] == 4
    np.testing.assert_allclose(result["modes"], sift(SIGNALS, 5, 10), rtol=0, atol=1e-11)
