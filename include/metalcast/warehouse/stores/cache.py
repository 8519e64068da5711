"""Results that can be recomputed, stored under the fingerprint of their inputs."""

import logging
import zlib
from collections.abc import Collection, Mapping
from datetime import date

from sqlalchemy import Connection, bindparam, exists, select

from metalcast.arrays import CacheKey
from metalcast.warehouse.bulk_write import upsert_rows
from metalcast.warehouse.connection import get_utc_timestamp
from metalcast.warehouse.schema.tables import cache

log = logging.getLogger(__name__)

_SELECT_BY_DATES = select(cache.c.key, cache.c.checksum, cache.c.content).where(
    cache.c.series_id == bindparam("series"),
    cache.c.kind == bindparam("of_kind"),
    cache.c.dated.between(bindparam("first"), bindparam("last")),
)


def read_cached(
    connection: Connection, series_id: str, kind: str, keys: Collection[CacheKey]
) -> dict[CacheKey, bytes]:
    """Return the stored entries among `keys`, omitting any whose CRC-32 does not match."""
    if not keys:
        return {}
    # Rows are matched by hash alone: parsing thousands of dates would cost more than the query.
    keys_by_hash = {key[1]: key for key in keys}
    span = {"series": series_id, "of_kind": kind, "first": min(keys)[0], "last": max(keys)[0]}
    entries = {}
    for key_hash, checksum, content in connection.execute(_SELECT_BY_DATES, span).all():
        key = keys_by_hash.get(key_hash)
        if key and zlib.crc32(content) == checksum:
            entries[key] = content
        elif key:
            log.warning("%s: the cached %s of %s is damaged; recomputing", series_id, kind, key[0])
    return entries


def write_cached(
    connection: Connection, series_id: str, kind: str, entries: Mapping[CacheKey, bytes]
) -> None:
    rows = [
        {"dated": dated, "key": key, "checksum": zlib.crc32(content), "content": content}
        for (dated, key), content in entries.items()
    ]
    today = get_utc_timestamp().date()
    upsert_rows(connection, cache, rows, series_id=series_id, kind=kind, written_on=today)


def clear_cached(
    connection: Connection, series_id: str, kind: str, dated: date | None = None
) -> None:
    statement = cache.delete().where(cache.c.series_id == series_id, cache.c.kind == kind)
    connection.execute(statement.where(cache.c.dated == dated) if dated else statement)


def read_cached_kinds(connection: Connection) -> list[tuple[str, str]]:
    """Return each distinct pair of series id and kind."""
    query = select(cache.c.series_id, cache.c.kind).distinct()
    return [(series_id, kind) for series_id, kind in connection.execute(query)]


def prune_cached(
    connection: Connection, series_id: str, kind: str, dated_before: date, written_before: date
) -> None:
    """Delete the entries that are dated before `dated_before` or superseded for their date.

    Entries written on or after `written_before` are kept in either case.
    """
    entry, newer = cache.c, cache.alias("newer").c
    is_superseded = exists().where(
        *(newer[name] == entry[name] for name in ("series_id", "kind", "dated")),
        newer.written_on > entry.written_on,
    )
    connection.execute(
        cache.delete().where(
            entry.series_id == series_id,
            entry.kind == kind,
            (entry.dated < dated_before) | is_superseded,
            entry.written_on < written_before,
        )
    )
