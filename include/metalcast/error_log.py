"""Tracebacks of unexpected errors, written to the home directory with secrets redacted."""

import logging
import os
import re
import traceback
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from metalcast import clock
from metalcast.arrays import compute_fingerprint
from metalcast.settings import SETTINGS_FILE_NAME
from metalcast.settings_file import read_settings_text

log = logging.getLogger(__name__)

ERROR_LOG_DIRECTORY = "error-logs"
_REDACTED = "***"
_URL = re.compile(r"(?<![a-zA-Z0-9])[a-zA-Z0-9]+://([^\s\"']+)")
_URL_DELIMITERS = re.compile(r"[/:@?&=#,;]")
_SECRET_VARIABLES = re.compile(r"METALCAST_.*_URLS?|.*_proxy", re.IGNORECASE)
_MIN_SECRET_LENGTH = 4


def log_traceback(home: Path, error: BaseException) -> str:
    """Write the traceback of `error` under `home`, and return a sentence with its path."""
    summary = traceback.TracebackException.from_exception(error)
    # Stack frames are indented and hold only source code. The other chunks are messages.
    text = "".join(
        chunk if chunk.startswith(('  File "', "Traceback (")) else redact_secrets(home, chunk)
        for chunk in summary.format()
    )
    # Named by content, so that one error in many series or workers makes one file.
    path = (
        home
        / ERROR_LOG_DIRECTORY
        / f"{clock.get_now():%Y-%m-%d}-{compute_fingerprint(text)[:8]}.log"
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(text, "utf-8", errors="backslashreplace")
    except OSError:
        log.error("%s", text)
        return f"The traceback is in the command's or task's output, as {path} is not writable."
    log.info("%s", text)
    return f"The traceback is in {path}."


def redact_secrets(home: Path, text: str) -> str:
    """Replace each URL in `text`, and each component of a configured URL.

    The settings file is scanned as text, so this also works when it is invalid.
    """
    sources = [value for name, value in os.environ.items() if _SECRET_VARIABLES.fullmatch(name)]
    with suppress(OSError):
        sources.append(read_settings_text(home / SETTINGS_FILE_NAME))
    components = _URL_DELIMITERS.split("/".join(_URL.findall("\n".join(sources))))
    secrets = {*components, *map(unquote, components), os.environ.get("PGPASSWORD", "")}
    text = _URL.sub(_REDACTED, text)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", _REDACTED, text)
    return text
