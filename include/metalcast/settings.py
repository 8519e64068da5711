"""The settings, loaded from the environment and the optional `metalcast.toml`."""

import os
import tomllib
from contextlib import suppress
from copy import deepcopy
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from deepmerge import Merger
from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator

from metalcast.domain.catalog import CalendarRules, Catalog, Series, SettingsSection
from metalcast.domain.exchange_rates import RATE_ENTRIES
from metalcast.domain.exposures import Book, Exposures, SpendSettings
from metalcast.domain.sources import FILE, get_feed_urls
from metalcast.errors import MetalcastError
from metalcast.settings_file import (
    SettingsFile,
    TomlTable,
    describe_validation_errors,
    read_settings_file,
)

SETTINGS_FILE_NAME = "metalcast.toml"

_MERGER = Merger([(dict, "merge")], ["override"], ["override"])
_DATE_LIST_KEYS = {"disruptions", "open", "closed"}


class EemdSettings(SettingsSection):
    sifter: Literal["compiled", "pyemd"] = Field(
        "compiled", description='"compiled" (numba), or "pyemd", which is hundreds of times slower.'
    )
    window: int = Field(
        256, ge=64, le=2048, description="Number of prices in each trailing decomposition window."
    )
    components: int = Field(
        6, ge=2, le=11, description="Number of components, including the trend."
    )
    trials: int = Field(
        100, ge=2, multiple_of=2, description="Ensemble size; noise is added in +/- pairs."
    )
    sifts: int = Field(10, ge=1, description="Sifting iterations per component.")
    noise: float = Field(
        0.5, ge=0, description="Noise standard deviation, relative to the window's daily changes."
    )
    seed: int = Field(0, ge=0, description="Random seed of the noise.")


class TrainingSettings(SettingsSection):
    origins: int = Field(1500, ge=250, description="Number of trailing origins in a training set.")
    epochs: int = Field(4, ge=1, description="Epochs per quarterly retraining.")
    batch_size: int = Field(64, ge=1, description="Origins per gradient step.")
    seed: int = Field(0, ge=0, description="Random seed of initial weights, shuffling and dropout.")


class ForecastSettings(SettingsSection):
    disabled_models: tuple[str, ...] = Field(
        (), description="Models to disable. no_change and late_close always run."
    )
    promoted_models: tuple[str, ...] = Field(
        (), description="Installed models that join the blend; the others are only scored."
    )
    blend_origins: int = Field(250, ge=0, description="Past origins that set the blend's weights.")
    backtest_origins: int = Field(250, ge=0, description="Past origins that a run keeps scored.")
    paths: int = Field(
        2000, ge=200, le=100_000, description="Simulated paths per prediction interval."
    )


class FetchSettings(SettingsSection):
    timeout: float = Field(30, gt=0, description="Timeout of one response, in seconds.")
    attempts: int = Field(3, ge=1, description="Maximum attempts per request.")
    interval: float = Field(1, ge=0, description="Minimum seconds between requests to one site.")
    max_reply_mb: float = Field(20, gt=0, description="Maximum decompressed response size, in MB.")
    first_year: int = Field(2008, ge=2008, description="First year of Westmetall's backfill.")


class OperationSettings(SettingsSection):
    alert_urls: tuple[SecretStr, ...] = Field(
        (), description="Apprise URLs that receive alerts; or set METALCAST_ALERT_URLS."
    )
    heartbeat_url: SecretStr = Field(
        SecretStr(""),
        description="Called after each successful run; or set METALCAST_HEARTBEAT_URL.",
    )
    workers: int = Field(0, ge=0, description="Worker processes; 0 is one per core, at most 8.")
    keep_days: int = Field(
        30, ge=1, le=36_500, description="Days to keep logs and unparsable responses."
    )

    @field_validator("alert_urls", mode="before")
    @classmethod
    def _wrap_string_in_list(cls, value: object) -> object:
        """Each entry may hold several URLs, which Apprise's parser splits later."""
        return [value] if isinstance(value, str) else value


class FileSettings(SettingsSection):
    """The contents of `metalcast.toml`, except series and calendars."""

    simulated: bool = Field(False, description="Marks the demo's home, which rejects real prices.")
    eemd: EemdSettings = EemdSettings()
    training: TrainingSettings = TrainingSettings()
    forecast: ForecastSettings = ForecastSettings()
    fetch: FetchSettings = FetchSettings()
    operation: OperationSettings = OperationSettings()
    spend: SpendSettings = Field(SpendSettings(), repr=False)
    exposures: Exposures = Field({}, repr=False)
    models: dict[str, TomlTable] = Field({}, description="Model options, by model name.")


class Settings(FileSettings):
    home: Path
    file_contents: TomlTable | None = Field(repr=False)
    # The invalid spend settings that were left out of the other fields.
    spend_errors: list[str] = Field([])
    warehouse_url: SecretStr | None
    feed_urls: dict[str, str]
    calendars: dict[str, CalendarRules]
    series: dict[str, dict[str, Any]]

    def build_catalog(self, imported: dict[str, dict[str, Any]] | None = None) -> Catalog:
        """Merge the `imported` series with the configured ones, whose keys take precedence."""
        entries = _merge_tables(imported or {}, self.series)

        def build_series(series_id: str) -> Series:
            entry = (
                {"name": series_id} | RATE_ENTRIES.get(series_id, {}) | entries.get(series_id, {})
            )
            if self.simulated and series_id in RATE_ENTRIES:
                entry["source"] = None  # The demo simulates its rates, and fetches nothing.
            try:
                return Series(**entry | {"id": series_id})
            except ValidationError as error:
                raise _build_settings_error(self.home, error, "series", series_id) from None

        def add_rates(names: set[str]) -> None:
            series.update(
                {
                    rate_id: build_series(rate_id)
                    for rate_id in sorted((RATE_ENTRIES.keys() - series.keys()) & names)
                }
            )

        series = {name: build_series(name) for name in dict.fromkeys([*self.series, *entries])}
        add_rates({name for entry in series.values() for name in entry.inputs})
        catalog, rates = Catalog(series.values(), self.calendars), {}
        # Invalid spend settings need no rates. `Home.find_spend_settings_error` reports them.
        with suppress(MetalcastError):
            rates = self.book.get_rates_by_series(catalog)
        add_rates({name for names in rates.values() for name in names})
        return Catalog(series.values(), self.calendars, rates)

    @property
    def book(self) -> Book:
        """The spend settings. Raises `MetalcastError` if they are invalid."""
        if self.spend_errors:
            raise MetalcastError(f"{SETTINGS_FILE_NAME}: {'; '.join(self.spend_errors)}.")
        return Book(spend=self.spend, exposures=self.exposures)

    @property
    def is_configured(self) -> bool:
        return self.file_contents is not None

    def is_outdated(self) -> bool:
        """Return whether the file has been edited since it was read."""
        loaded = SettingsFile(self.file_contents or {}, self.spend_errors)
        return read_settings_file(self.home / SETTINGS_FILE_NAME) != loaded

    @property
    def worker_count(self) -> int:
        return self.operation.workers or count_usable_cores()


def count_usable_cores() -> int:
    """Return the CPU count within the affinity mask and the cgroup quota, at most 8."""
    import joblib

    return min(int(joblib.cpu_count()), 8)


@cache
def load_built_in_catalog() -> TomlTable:
    return tomllib.loads(files("metalcast.domain").joinpath("catalog.toml").read_text("utf-8"))


def get_default_home() -> Path:
    return Path(os.environ.get("METALCAST_HOME") or user_data_path("metalcast")).expanduser()


def get_demo_home() -> Path:
    home = get_default_home()
    return (
        home
        if read_settings_file(home / SETTINGS_FILE_NAME).tables.get("simulated")
        else home / "demo"
    )


def load_settings(home: Path | None = None) -> Settings:
    home = (home or get_default_home()).absolute()
    built_in = load_built_in_catalog()
    configured, spend_errors = read_settings_file(home / SETTINGS_FILE_NAME)
    # The demo's home must not use real series, a real warehouse or real alert receivers.
    simulated = bool(configured.get("simulated"))
    values = _merge_with_built_in(configured, built_in | {"series": {}} if simulated else built_in)
    for key in ("alert_urls", "heartbeat_url"):
        if not simulated and (value := os.environ.get(f"METALCAST_{key.upper()}")):
            values = _merge_tables(values, {"operation": {key: value}})
    environment = {
        "home": home,
        "file_contents": configured if (home / SETTINGS_FILE_NAME).exists() else None,
        "spend_errors": spend_errors,
        "warehouse_url": None if simulated else os.environ.get("METALCAST_WAREHOUSE_URL") or None,
        "feed_urls": get_feed_urls(os.environ),
    }
    try:
        FileSettings(**{name: table for name, table in values.items() if name not in built_in})
        return Settings(**values, **environment)
    except ValidationError as error:
        raise _build_settings_error(home, error) from None


def _merge_tables(base: TomlTable, override: TomlTable) -> TomlTable:
    return _MERGER.merge(deepcopy(base), override)


def _merge_with_built_in(configured: TomlTable, built_in: TomlTable) -> TomlTable:
    """A configured key replaces the built-in one, except that date lists are concatenated."""
    values = _merge_tables(built_in, configured)
    for section, entries in built_in.items():
        for name, entry in entries.items():
            table = values[section].get(name) if isinstance(values[section], dict) else None
            if not isinstance(table, dict):
                continue  # Validation reports the error.
            for key in entry.keys() & _DATE_LIST_KEYS:
                if isinstance(table[key], list) and table[key] != entry[key]:
                    table[key] = entry[key] + table[key]
            # The feed's column header does not apply to a user's file.
            if table.get("source") == FILE and "column" not in configured[section][name]:
                table.pop("column", None)
    return values


def _build_settings_error(home: Path, error: ValidationError, *prefix: str) -> MetalcastError:
    return MetalcastError(
        f"{home / SETTINGS_FILE_NAME}: {describe_validation_errors(error, *prefix)}. "
        "Correct or remove it; docs/configuration.md lists every key."
    )
