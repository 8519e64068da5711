"""The `Cache` protocol of the forecasting core, backed by the warehouse."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from metalcast.arrays import CacheKey
from metalcast.forecasting.cache import MemoryCache
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.stores.cache import read_cached, write_cached


class WarehouseCache:
    """A write-through cache. It keeps entries in memory, since publishing reads them again."""

    def __init__(self, warehouse: Warehouse, series_id: str) -> None:
        self._warehouse, self._series_id = warehouse, series_id

    def read(self, kind: str, keys: Collection[CacheKey]) -> dict[CacheKey, bytes]:
        entries = _get_memory_cache(self).read(kind, keys)
        if missing := [key for key in keys if key not in entries]:
            with self._warehouse.begin_read() as connection:
                stored = read_cached(connection, self._series_id, kind, missing)
            _get_memory_cache(self).write({kind: stored})
            entries |= stored
        return entries

    def write(self, entries: Mapping[str, Mapping[CacheKey, bytes]]) -> None:
        with self._warehouse.begin_write() as connection:
            for kind, contents in entries.items():
                write_cached(connection, self._series_id, kind, contents)
        _get_memory_cache(self).write(entries)


# Only the current series is kept, so that memory does not grow with the number of series.
@lru_cache(maxsize=1)
def _get_memory_cache(_cache: WarehouseCache) -> MemoryCache:
    return MemoryCache()
