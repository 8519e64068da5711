"""Permissions of files that contain hedge prices or spend."""

import logging
import os
import stat
import sys
from pathlib import Path

log = logging.getLogger(__name__)


def revoke_default_access(path: Path) -> bool:
    """Remove the access that a world-readable file got from the umask. Return whether it changed.

    Access that an operator granted is kept: a group other than the process's, an access
    control list, or any mode that is not world-readable.
    """
    if not path.is_file() or not (status := path.stat()).st_mode & stat.S_IROTH:
        return False
    # With an access control list, the group bits are the mask of all its entries.
    is_group_granted = _has_posix_acl(path) or status.st_gid != os.getegid()
    revoked_bits = stat.S_IRWXO if is_group_granted else stat.S_IRWXO | stat.S_IRWXG
    try:
        path.chmod(stat.S_IMODE(status.st_mode) & ~revoked_bits)
    except OSError as error:
        log.warning(
            "%s holds spend and is readable by every account, but its mode cannot be changed: %s. "
            "Have its owner restrict it.",
            path,
            error.strerror,
        )
        return False
    return True


def _has_posix_acl(path: Path) -> bool:
    try:
        return sys.platform == "linux" and bool(os.getxattr(path, "system.posix_acl_access"))
    except OSError:
        return False


def write_output_file(path: Path, content: bytes, is_confidential: bool) -> None:
    """If `is_confidential`, create `path` with mode 0600, or revoke its default access first."""
    if is_confidential and not path.exists():
        path.touch(mode=0o600)
    elif is_confidential:
        revoke_default_access(path)
    path.write_bytes(content)
