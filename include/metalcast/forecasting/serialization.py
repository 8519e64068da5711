"""Validate what a model returns, and convert it to and from the bytes of a cache entry."""

from collections.abc import Iterable
from io import BytesIO
from itertools import groupby
from math import log

import numpy as np

from metalcast.arrays import Floats, NamedArrays
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.models.protocol import Estimate, Fit, HeldOut

# Seven digits exceed the precision of any forecast. Only stored values are ever used, so a result
# is the same on a cache hit and on a miss.
STORED_DTYPE = np.float32
# No real forecast is ten times the price; most likely a model returned prices, not log returns.
_MAX_LOG_RETURN = log(10)
# Keeps a parameter named "file" apart from the arguments of `np.savez`.
_NAME_PREFIX = "parameter_"


def serialize_fit(fit: Fit) -> tuple[bytes, bytes]:
    """Return the parameters as an .npz archive, and the held-out [2, origins, key horizons]."""
    if not isinstance(fit, Fit):
        raise TypeError(f"train returned {type(fit).__name__}, not a metalcast.Fit")
    held_out = np.empty((2, 0, len(KEY_HORIZONS)))
    if fit.held_out:
        held_out = np.array([fit.held_out.forecasts, fit.held_out.outcomes], float)
        if held_out.shape[2:] != KEY_HORIZONS.shape or not np.isfinite(held_out[0]).all():
            raise ValueError("its held-out forecasts are not finite and [origins, 4 key horizons]")
    arrays = {_NAME_PREFIX + name: np.asarray(a, order="C") for name, a in fit.parameters.items()}
    if any(values.dtype.hasobject for values in arrays.values()):
        raise TypeError("Fit.parameters can hold only arrays of numbers, dates or text")
    archive = BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue(), held_out.astype(STORED_DTYPE).tobytes()


def deserialize_parameters(content: bytes) -> NamedArrays:
    with np.load(BytesIO(content)) as archive:
        return {name.removeprefix(_NAME_PREFIX): archive[name] for name in archive.files}


def deserialize_held_out(content: bytes) -> HeldOut:
    values = np.frombuffer(content, STORED_DTYPE).astype(float)
    return HeldOut(*values.reshape(2, -1, len(KEY_HORIZONS)))


def serialize_estimate(estimate: Estimate) -> bytes:
    """Return the lengths of `log_returns` and `unproven` in one byte each, then their values.

    A vector that is constant over the horizons has length 1. An .npy header would be larger than
    most entries, of which a warehouse holds tens of thousands.
    """
    if not isinstance(estimate, Estimate):
        raise TypeError(f"predict returned {type(estimate).__name__}, not a metalcast.Estimate")
    rows = np.empty((2, len(HORIZONS)))
    for row, values in zip(rows, (estimate.log_returns, estimate.unproven), strict=True):
        if np.shape(values) not in ((), HORIZONS.shape):
            raise ValueError(f"its estimate has the shape {np.shape(values)}, not () or (63,)")
        row[:] = values
    if not np.isfinite(rows).all() or np.abs(rows[0]).max() > _MAX_LOG_RETURN:
        raise ArithmeticError("its estimate is not finite, or too large for a log return")
    vectors = [row if np.ptp(row) else row[:1] for row in rows]
    return bytes(map(len, vectors)) + np.concatenate(vectors).astype(STORED_DTYPE).tobytes()


def deserialize_estimates(contents: Iterable[bytes]) -> Floats:
    """Return `log_returns` and `unproven` of one or more entries: [2, entries, horizons]."""
    blocks = []
    for lengths, group in groupby(contents, lambda content: content[:2]):
        values = np.frombuffer(b"".join(content[2:] for content in group), STORED_DTYPE)
        vectors = np.hsplit(values.reshape(-1, sum(lengths)), [lengths[0]])
        blocks.append([np.broadcast_to(v, (len(v), len(HORIZONS))) for v in vectors])
    return np.hstack([np.array(block, float) for block in blocks])
