"""Loading the alert URLs and the warehouse URL when the settings are invalid."""

import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from metalcast.settings import (
    SETTINGS_FILE_NAME,
    OperationSettings,
    Settings,
    get_default_home,
    load_settings,
)
from metalcast.settings_file import read_settings_text

_SAVED_URLS_FILE_NAME = "alert-urls.json"
_URLS_VARIABLE = "METALCAST_ALERT_URLS"
_MAX_VALUE_LINE_COUNT = 100


def load_alert_settings() -> Settings:
    """Load the home's settings or, if they are invalid, only the fields that an alert needs."""
    with suppress(Exception):
        return load_settings()
    home, text = get_default_home().absolute(), ""
    with suppress(OSError):
        text = read_settings_text(home / SETTINGS_FILE_NAME)
    # The demo's home ignores the environment, which may name a real warehouse and receivers.
    simulated = _parse_setting("simulated", text) is True
    environment = {} if simulated else os.environ
    environment_urls = environment.get(_URLS_VARIABLE, "").strip()
    urls = [environment_urls] if environment_urls else _read_alert_urls(home, text)
    warehouse_url = environment.get("METALCAST_WAREHOUSE_URL")
    return Settings.model_construct(  # type: ignore[call-arg]
        home=home,
        simulated=simulated,
        warehouse_url=SecretStr(warehouse_url) if warehouse_url else None,
        operation=OperationSettings(alert_urls=tuple(map(SecretStr, urls))),
    )


def save_alert_urls(settings: Settings) -> None:
    """Save the alert URLs for a later run in which `alert_urls` itself cannot be parsed.

    URLs from the environment are never written to disk.
    """
    path = settings.home / _SAVED_URLS_FILE_NAME
    urls = [url.get_secret_value() for url in settings.operation.alert_urls]
    with suppress(OSError):
        if not urls or os.environ.get(_URLS_VARIABLE):
            path.unlink()
        else:
            path.touch(mode=0o600)
            path.write_text(json.dumps(urls))


def _read_alert_urls(home: Path, text: str) -> list[str]:
    """Return the alert URLs in the settings `text`, or else those that the last run saved."""
    value = _parse_setting("alert_urls", text)
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [url for url in value if isinstance(url, str)]
    try:
        return list(json.loads((home / _SAVED_URLS_FILE_NAME).read_text()))
    except OSError, ValueError:
        return []


def _parse_setting(key: str, text: str) -> object:
    """Parse only the value of `key` in the TOML `text`, which may be invalid elsewhere."""
    if match := re.search(rf"^[ \t]*(?:operation\.)?{key}[ \t]*=", text, re.MULTILINE):
        lines = text[match.end() :].splitlines()
        for line_count in range(1, _MAX_VALUE_LINE_COUNT):
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads("value =" + "\n".join(lines[:line_count]))["value"]
    return None
