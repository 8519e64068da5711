"""Series definitions: their attributes, sources and the signals that they depend on."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime, time
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from metalcast.domain.periods import (
    MONTH,
    QUARTER,
    YEAR,
    Period,
    check_period_names,
    get_month_start,
    to_month_number,
)
from metalcast.domain.sources import SOURCES
from metalcast.errors import MetalcastError

SERIES_ID_RULE = "1 to 64 lower-case letters, digits or underscores, starting with a letter"
Budgets = Annotated[
    dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]],
    AfterValidator(check_period_names),
]


def is_series_id(text: str) -> bool:
    return re.fullmatch(r"[a-z][a-z0-9_]{0,63}", text) is not None


class SettingsSection(BaseModel):
    """A table of `metalcast.toml`: immutable, and rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class CalendarRules(SettingsSection):
    week: tuple[Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], ...] = Field(
        ("Mon", "Tue", "Wed", "Thu", "Fri"),
        min_length=1,
        description="The trading days of the week.",
    )
    country: str | None = Field(None, description="Close on this country's public holidays.")
    subdivision: str | None = Field(
        None, description="The subdivision of that country, such as ENG."
    )
    exchange: str | None = Field(None, description="Close on this exchange's holidays (XSHG).")
    open: tuple[date, ...] = Field((), description="Weekday holidays on which the market trades.")
    closed: tuple[date, ...] = Field((), description="Additional non-trading days.")
    provisional_from: int | None = Field(
        None,
        description="From this year, a holiday may gain up to four sessions. Automatic for China.",
    )


class Series(SettingsSection):
    id: str
    name: str = Field(description="Shown in views and pages; the id by default.")
    role: Literal["forecast", "signal", "input"] = Field(
        "forecast",
        description="Signals and inputs are not forecast; an input may be zero or negative.",
    )
    enabled: bool = Field(True, description="False stops fetching, forecasting and use as signal.")
    currency: str = Field("", description="Such as USD.")
    unit: str = Field("", description="Such as t.")
    calendar: str = Field("weekdays", description="The name of a calendar.")
    fixing_time: time = Field(time(17), description="When a session's price becomes final.")
    timezone: str = Field("Europe/London", description="The zone of `fixing_time`.")
    allowed_lag: int = Field(1, ge=0, description="Sessions behind before the series is stale.")
    source: str | None = Field(
        None, description="Fetched at each run; unset for import-only series."
    )
    symbol: str | None = Field(None, description="The feed's name for the page or instrument.")
    column: str | None = Field(None, description="The price column's header, or its number.")
    path: str | None = Field(None, description="File source: a path or glob, relative to the home.")
    date_column: str | None = Field(None, description="File source: the date column.")
    sheet: str | None = Field(None, description="File source: the workbook's sheet.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="File source: the field order of dates."
    )
    decimal: Literal[".", ","] | None = Field(None, description="File source: the decimal mark.")
    where: tuple[str, ...] = Field((), description="File source: only rows with COLUMN=VALUE.")
    stamps: Literal["same-day", "next-day"] | None = Field(
        None, description="File source: the trading day that a timestamp belongs to."
    )
    close: str | None = Field(None, description="The series that gives the evening close.")
    against: str | None = Field(None, description="What the close is compared to; itself if unset.")
    quotes: tuple[str, ...] = Field((), description="Later prices of the close's instrument.")
    inputs: tuple[str, ...] = Field(
        (), description="Additional series that are passed to its models."
    )
    disruptions: tuple[date, ...] = Field((), description="Sessions without a valid price.")
    budgets: Budgets = Field(
        {}, description='By year, quarter or month: {"2027" = 17000, "2027-03" = 17500}.'
    )

    @field_validator("id")
    @classmethod
    def _check_id(cls, value: str) -> str:
        if not is_series_id(value):
            raise ValueError(f"a series id is {SERIES_ID_RULE}")
        return value

    @field_validator("column", "date_column", "sheet", mode="before")
    @classmethod
    def _coerce_to_text(cls, value: object) -> object:
        return str(value) if type(value) is int else value

    @field_validator("where", mode="before")
    @classmethod
    def _coerce_to_conditions(cls, value: object) -> object:
        if isinstance(value, dict):
            return [f"{column}={expected}" for column, expected in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("source")
    @classmethod
    def _check_source_name(cls, value: str | None) -> str | None:
        if value not in (None, *SOURCES):
            raise ValueError(f"choose from {', '.join(SOURCES)}")
        return value

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, value: str) -> str:
        try:
            ZoneInfo(value)
        except ZoneInfoNotFoundError, OSError:
            raise ValueError("use a time zone name such as Europe/London") from None
        return value

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.source == "file" and not self.path:
            raise ValueError('source = "file" needs a `path`')
        if self.path and self.source != "file":
            raise ValueError('a `path` is read only with source = "file"; add that line')
        if self.source not in (None, "file") and not self.symbol:
            raise ValueError(f"the {self.source} source needs a `symbol`")
        if self.source == "westmetall" and not self.column:
            raise ValueError("the westmetall source needs the `column` header to read")
        return self

    @property
    def late_ids(self) -> tuple[str, ...]:
        """The close and quotes that measure the late move after the fixing."""
        return (self.close, *self.quotes) if self.close else self.quotes

    @property
    def against_id(self) -> str:
        return self.against or self.id

    @property
    def against_is_3m(self) -> bool:
        return self.against == f"{self.id}_3m"

    @property
    def signal_ids(self) -> tuple[str, ...]:
        """Every other series that its forecast reads."""
        late_ids = (*self.late_ids, self.against_id) if self.late_ids else ()
        return tuple(name for name in dict.fromkeys((*late_ids, *self.inputs)) if name != self.id)

    def get_fixing_datetime(self, session: date) -> datetime:
        return datetime.combine(session, self.fixing_time, ZoneInfo(self.timezone))

    def get_monthly_budget(self, month: date) -> float | None:
        """Return the budget of `month`, or else of its quarter, or else of its year."""
        names = (
            Period.from_month(period_type, to_month_number(month)).name
            for period_type in (MONTH, QUARTER, YEAR)
        )
        return next((self.budgets[name] for name in names if name in self.budgets), None)

    def get_period_budget(self, period: Period) -> float | None:
        """Return the budget of `period`, or else the mean of its months' if all have one."""
        if not self.budgets:
            return None
        monthly = [self.get_monthly_budget(get_month_start(month)) or 0 for month in period.months]
        return self.budgets.get(period.name, sum(monthly) / len(monthly) if all(monthly) else None)


class Catalog:
    """Every known series and calendar, with validated references."""

    def __init__(
        self,
        series: Iterable[Series],
        calendars: dict[str, CalendarRules],
        rates: Mapping[str, tuple[str, ...]] = {},
    ) -> None:
        """`rates` names, by series, the exchange rates that spend on it needs."""
        self._rates = rates
        self.series = {entry.id: entry for entry in series}
        self.calendars = calendars
        for entry in self.series.values():
            if entry.calendar not in calendars:
                raise MetalcastError(
                    f"Series {entry.id} names the unknown calendar {entry.calendar!r}. Use one of "
                    f"{', '.join(calendars)}, or define it under [calendars] in metalcast.toml."
                )
            for signal_id in entry.signal_ids:
                if signal_id not in self.series:
                    raise MetalcastError(
                        f"Series {entry.id} refers to the unknown series {signal_id!r}. "
                        f"Add [series.{signal_id}] to metalcast.toml, or correct the id."
                    )
            self._check_signals(entry)

    def _check_signals(self, entry: Series) -> None:
        for name in (*entry.late_ids, entry.against_id) if entry.late_ids else ():
            if self[name].role == "input":
                raise MetalcastError(
                    f"Series {entry.id} takes a late move from {name}, which is an input and not a "
                    f'price. Set role = "signal" for {name}, or list it under `inputs`.'
                )
        if entry.against_id in entry.late_ids or entry.id in entry.late_ids:
            raise MetalcastError(
                f"Series {entry.id} compares a close or quote with itself. `close` and `quotes` "
                "name later prices than the series and its `against`."
            )

    def __getitem__(self, series_id: str) -> Series:
        if series_id not in self.series:
            raise MetalcastError(
                f"There is no series {series_id!r}. Known series: {', '.join(self.series)}. "
                "`metalcast import FILE --series ID` adds one."
            )
        return self.series[series_id]

    def list_forecast_ids(self) -> list[str]:
        return [
            series.id
            for series in self.series.values()
            if series.enabled and series.role == "forecast"
        ]

    def list_ids_with_signals(self, series_ids: Iterable[str]) -> list[str]:
        """Return `series_ids` and their signals, if enabled, in catalog order."""
        selected = {
            name for series_id in series_ids for name in (series_id, *self[series_id].signal_ids)
        }
        return [
            series.id for series in self.series.values() if series.id in selected and series.enabled
        ]

    def list_rate_ids(self, series_ids: Iterable[str]) -> list[str]:
        rate_ids = {rate for name in series_ids for rate in self._rates.get(name, ())}
        return sorted(rate for rate in rate_ids if self[rate].enabled)

    def list_ids_to_fetch(self, series_ids: Collection[str]) -> list[str]:
        """Return `series_ids`, their signals, and the rates that spend on them needs."""
        return list(
            dict.fromkeys(self.list_ids_with_signals(series_ids) + self.list_rate_ids(series_ids))
        )

    def list_dependents(self, series_id: str) -> list[Series]:
        """Return the other series whose forecasts read `series_id`."""
        return [series for series in self.series.values() if series_id in series.signal_ids]

    def find_served_series(self, series_id: str) -> Series | None:
        """Return a series that has `series_id` as its close or quote, if there is one."""
        served_series = (
            series for series in self.list_dependents(series_id) if series_id in series.late_ids
        )
        return next(served_series, None) if self[series_id].role == "signal" else None

    def list_reference_ids(self, series_id: str) -> list[str]:
        """Return the other series of the same metal, which can confirm or contradict a move.

        Quotes are excluded, so that the validation of a fixing never depends on them.
        """
        groups = [
            {series.id, series.close or series.id, series.against_id}
            for series in self.series.values()
        ]
        members = {member for group in groups if series_id in group for member in group}
        return sorted(member for member in members - {series_id} if self[member].enabled)

    def get_disruptions(self, series_id: str) -> frozenset[date]:
        """Return the series' disruptions and, for a signal, those common to all that it serves."""
        series = self[series_id]
        shared = [
            frozenset(dependent.disruptions)
            for dependent in self.list_dependents(series_id)
            if series.role == "signal" and series_id in (*dependent.late_ids, dependent.against_id)
        ]
        return frozenset(series.disruptions).union(
            frozenset.intersection(*shared) if shared else ()
        )
