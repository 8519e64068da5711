"""Empirical mode decomposition with a fixed number of sifts, several trials at once (SIMD)."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
from numba import njit, types

from metalcast.arrays import Floats, Integers
from metalcast.decomposition import sifting_kernel, simd
from metalcast.decomposition.sifting_kernel import MIN_EXTREMA, ROWS_PER_SEGMENT
from metalcast.decomposition.simd import LANE_COUNT

_CACHE_LINE_BYTES = 64
_KERNEL_SIGNATURE = (types.intp, *[types.float64[:, ::1]] * 5, types.int64[::1])


def sift(signals: Floats, mode_count: int, sift_count: int) -> Floats:
    """Sum the first `mode_count` modes of each signal: [trials, points] to [modes, points]."""
    point_count = signals.shape[1]
    mode_sums = np.zeros((mode_count, point_count))
    if point_count < MIN_EXTREMA + 2:
        return mode_sums
    residual, mode, extrema_mask, segments = (
        _allocate_aligned(rows * point_count) for rows in (1, 1, 1, ROWS_PER_SEGMENT)
    )
    knot_indices = np.zeros(point_count, np.int64)
    for start in range(0, len(signals), LANE_COUNT):
        batch = signals[start : start + LANE_COUNT]
        residual[:, : len(batch)] = batch.T
        # A straight line has no modes, so unused lanes add nothing.
        residual[:, len(batch) :] = np.arange(point_count)[:, None]
        _kernel(sift_count, mode_sums, residual, mode, extrema_mask, segments, knot_indices)
    return mode_sums


def _allocate_aligned(row_count: int) -> Floats:
    """Return zeros, [row_count, LANE_COUNT], aligned so that no row spans two cache lines."""
    buffer = np.zeros(row_count * LANE_COUNT + _CACHE_LINE_BYTES)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + row_count * LANE_COUNT].reshape(row_count, LANE_COUNT)


def _load_kernel() -> Any:
    """Return `accumulate_modes` as machine code, from numba's on-disk cache if possible."""
    source_paths = [Path(str(module.__file__)) for module in (sifting_kernel, simd)]
    source_hash = sha256(b"".join(map(Path.read_bytes, source_paths))).hexdigest()

    def run_kernel(
        sift_count: int,
        mode_sums: Floats,
        residual: Floats,
        mode: Floats,
        extrema_mask: Floats,
        segments: Floats,
        knot_indices: Integers,
    ) -> None:
        # numba's cache key covers this file and this closure, but not the inlined modules.
        nonlocal source_hash
        sifting_kernel.accumulate_modes(
            sift_count, mode_sums, residual, mode, extrema_mask, segments, knot_indices
        )

    # numba raises these if neither the package nor the user's cache directory is writable.
    with suppress(RuntimeError, OSError):
        kernel = njit(run_kernel, cache=True, nogil=True)
        try:
            kernel.compile(_KERNEL_SIGNATURE)
        except EOFError, UnpicklingError:
            # A cache file is truncated. This clears the cache, and the first call refills it.
            kernel.recompile()
        return kernel
    return njit(run_kernel, nogil=True)


_kernel = _load_kernel()
