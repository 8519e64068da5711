"""Array types, date conversions, and the content hash behind every cache key."""

import copyreg
import hashlib
from collections.abc import Iterable, Iterator
from datetime import date
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]
Dates = NDArray[Any]  # datetime64[D], whose arithmetic NumPy's type stubs get wrong
NamedArrays = dict[str, NDArray[Any]]
# The date of a cached result, by which retention expires it, and the fingerprint of its inputs.
CacheKey = tuple[date, str]

DAY: Any = np.timedelta64(1, "D")
ONE_MONTH: Any = np.timedelta64(1, "M")
_FIRST_ORDINAL = np.datetime64("0000-12-31")
# The types whose repr holds their whole value.
_SCALAR_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, date})


def to_dates(days: Iterable[date]) -> Dates:
    """Convert `days` through their ordinals, which is many times faster than `np.array`."""
    return _FIRST_ORDINAL + np.fromiter(map(date.toordinal, days), np.int64)


def is_member(days: Dates, others: Dates) -> Booleans:
    """Return `np.isin(days, others)` by a lookup table, which NumPy offers only for integers."""
    return np.isin(days.view(np.int64), others.view(np.int64), kind="table")


def get_weekdays(days: Dates) -> Integers:
    """Return the day of the week of each of `days`; Monday is 0."""
    return (days.astype(np.int64) + 3) % 7


def compute_fingerprint(*inputs: object) -> str:
    """Hash `inputs` by content, with the same result in every process.

    The hash of a string must never change: alert receivers are stored under that of their URL.

    Raises:
        TypeError: An input holds an object without a readable state, such as an open file.
    """
    digest = hashlib.sha256()
    for item in inputs:
        content = item.encode() if isinstance(item, str) else item
        digest.update(content if isinstance(content, bytes) else _serialize_value(content, ()))
        digest.update(b"\0")
    return digest.hexdigest()[:16]


def _serialize_value(value: Any, ancestor_ids: tuple[int, ...]) -> bytes:
    """Return canonical bytes. Unlike a pickle, they depend on no object identity or set order."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    value_type = type(value)
    if value_type in _SCALAR_TYPES:
        return repr(value).encode()
    if value_type is np.ndarray and not value.dtype.hasobject:
        return f"array({value.dtype.descr}{value.shape})".encode() + bytes(value.tobytes())
    if id(value) in ancestor_ids:
        return b"cycle(%d)" % ancestor_ids.index(id(value))
    ancestor_ids += (id(value),)
    members = [_serialize_value(member, ancestor_ids) for member in _get_members(value)]
    if isinstance(value, set | frozenset):
        members.sort()
    content = b"".join(b"%d:%b" % (len(member), member) for member in members)
    return f"{value_type.__module__}.{value_type.__qualname__}(".encode() + content + b")"


def _get_members(value: Any) -> Iterable[object]:
    """Return the values that make up the state of `value`."""
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if type(value) in (list, tuple) or isinstance(value, set | frozenset):
        return list(value)
    match value:
        case BaseModel():
            # Without `model_fields_set`: stating a default value changes no result.
            fields = [(name, getattr(value, name)) for name in type(value).model_fields]
            return [*fields, value.model_extra, value.__pydantic_private__]
        case type():
            return [value.__module__, value.__qualname__]
        case ModuleType():
            return [value.__name__]
        case FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return [value.__module__, value.__qualname__, value.__code__, defaults, closure]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names]
    # Any other object gives its state by the pickle protocol, in which items come as iterators.
    reducer = copyreg.dispatch_table.get(type(value))
    state = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(state, str):
        return [state]
    return [list(part) if isinstance(part, Iterator) else part for part in state]
