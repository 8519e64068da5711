"""Permissions of the SQLite file once it stores hedge prices or spend."""

import logging
from pathlib import Path

from metalcast.file_permissions import revoke_default_access
from metalcast.settings import Settings
from metalcast.warehouse.connection import Warehouse
from metalcast.warehouse.stores.properties import read_property, write_property
from metalcast.warehouse.stores.spend import read_latest_spend_vintage

log = logging.getLogger(__name__)

# The inode of the file that was restricted. A restored backup has another, and is restricted anew.
_RESTRICTED_INODE = "restricted_inode"


def restrict_warehouse_file(warehouse: Warehouse, settings: Settings) -> None:
    """Revoke default access once per file, so that access granted afterwards is kept."""
    if warehouse.is_postgresql:
        return
    path = Path(str(warehouse.url.database)).resolve()
    inode = str(path.stat().st_ino)
    with warehouse.begin_read() as connection:
        is_confidential = settings.exposures or read_latest_spend_vintage(connection)
        if not is_confidential or read_property(connection, _RESTRICTED_INODE) == inode:
            return
    was_revoked = revoke_default_access(path)
    for suffix in ("-wal", "-shm"):
        revoke_default_access(Path(f"{path}{suffix}"))
    with warehouse.begin_write() as connection:
        write_property(connection, _RESTRICTED_INODE, inode)
    if was_revoked and not settings.simulated:
        log.warning(
            "%s stores hedge prices and spend, so it is no longer readable by every account. "
            "docs/configuration.md says how to grant access to a BI tool.",
            path,
        )
