"""Exposures, hedges and spend settings. Error messages must not contain amounts."""

import re
from datetime import date
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from metalcast.domain.catalog import Catalog, SettingsSection
from metalcast.domain.exchange_rates import (
    CONVERTIBLE,
    list_conversion_rates,
    normalize_currency_code,
)
from metalcast.domain.periods import (
    MONTH,
    MONTH_PATTERN,
    Period,
    check_period_names,
    to_month_number,
)
from metalcast.errors import MetalcastError

TOTAL = "total"
MAX_PRICING_OFFSET = 6
_MAX_AMOUNT = 1e15


def _check_month(text: object) -> object:
    if not (isinstance(text, str) and re.fullmatch(MONTH_PATTERN, text)):
        raise ValueError('write a month in quotes, like "2027-03"')
    return text


def _parse_month_number(month: str) -> int:
    return to_month_number(date.fromisoformat(f"{month}-01"))


Month = Annotated[str, BeforeValidator(_check_month)]
Amount = Annotated[float, Field(strict=True, gt=-_MAX_AMOUNT, lt=_MAX_AMOUNT)]


class ConfidentialSection(SettingsSection):
    model_config = ConfigDict(hide_input_in_errors=True, serialize_by_alias=True)


class Hedge(ConfidentialSection):
    first: Month = Field(alias="from")
    last: Month = Field(alias="to")
    quantity: Amount
    price: Annotated[Amount, Field(gt=0)]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("`from` is after `to`")
        return self

    @property
    def months(self) -> range:
        return range(_parse_month_number(self.first), _parse_month_number(self.last) + 1)


class Exposure(ConfidentialSection):
    series: str = Field(description="The forecast series whose monthly average prices it.")
    quantity: Amount = Field(0, description="A month, in the series' unit; negative for sales.")
    quantities: dict[Month, Amount] = Field(
        {}, description='Months that differ: {"2027-08" = 150}.'
    )
    pricing: str = Field("M", description='The month that prices it: "M", "M-1", "M+1" and so on.')
    premium: Amount = Field(0, description="Per unit, in the series' currency.")
    hedges: tuple[Hedge, ...] = Field(
        (), description="Each has months `from` and `to`, a `quantity` a month, and a `price`."
    )

    @field_validator("pricing")
    @classmethod
    def _check_pricing(cls, value: str) -> str:
        if not re.fullmatch(rf"M([+-][1-{MAX_PRICING_OFFSET}])?", value):
            raise ValueError(
                f'write "M", or from "M-{MAX_PRICING_OFFSET}" to "M+{MAX_PRICING_OFFSET}"'
            )
        return value

    @model_validator(mode="after")
    def _check_quantities(self) -> Self:
        if not self.model_fields_set & {"quantity", "quantities"}:
            raise ValueError("give a `quantity` for every month, or `quantities` for some")
        amounts = [
            self.quantity,
            *self.quantities.values(),
            *(hedge.quantity for hedge in self.hedges),
        ]
        if min(amounts) >= 0 or max(amounts) <= 0:
            return self
        for month in sorted({month for hedge in self.hedges for month in hedge.months}):
            hedged = sum(hedge.quantity for hedge in self.hedges if month in hedge.months)
            if hedged * self.get_quantity(month) < 0:
                raise ValueError(
                    f"the hedges of {Period(MONTH, month).name} have the opposite sign to its "
                    "quantity: a purchase's hedge is positive, and a sale's negative"
                )
        return self

    @property
    def offset(self) -> int:
        """Months from the delivery month to the pricing month."""
        return int(self.pricing[1:] or 0)

    def get_quantity(self, month: int) -> float:
        return self.quantities.get(Period(MONTH, month).name, self.quantity)


class SpendSettings(ConfidentialSection):
    currency: str = Field("USD", description="Currency of spend and its budgets; any ECB currency.")
    budgets: dict[str, Amount] = Field(
        {}, description='For the total, by period: {"2028" = 58_000_000, "2028-Q1" = 15_000_000}.'
    )

    @field_validator("currency")
    @classmethod
    def _check_currency(cls, value: str) -> str:
        if not re.fullmatch("[A-Z]{3}", code := normalize_currency_code(value)):
            raise ValueError("write a three-letter code, such as EUR")
        return code

    _check_budget_periods = field_validator("budgets")(check_period_names)


def _check_names(exposures: dict[str, Exposure]) -> dict[str, Exposure]:
    for name in exposures:
        if name.strip().lower() == TOTAL:
            raise ValueError(f"{name!r} is kept for the sum of all exposures")
        if not (name.strip() and name.isprintable() and len(name) <= 64):
            raise ValueError(f"{name[:64]!r} is not a valid name: 1 to 64 printable characters")
    return exposures


Exposures = Annotated[dict[str, Exposure], AfterValidator(_check_names)]


class Book(ConfidentialSection):
    """All the settings that spend is computed from."""

    spend: SpendSettings = SpendSettings()
    exposures: Exposures = Field({})

    @property
    def series_ids(self) -> list[str]:
        return sorted({exposure.series for exposure in self.exposures.values()})

    def get_rates_by_series(self, catalog: Catalog) -> dict[str, tuple[str, ...]]:
        """Return the exchange rates that each series needs. Raise if one cannot be priced."""
        for name, exposure in self.exposures.items():
            if error := self._find_series_error(catalog, exposure.series):
                raise MetalcastError(f"exposures.{name}.series in metalcast.toml: {error}")
        return {
            name: list_conversion_rates(catalog[name].currency, self.spend.currency)
            for name in self.series_ids
        }

    def _find_series_error(self, catalog: Catalog, series_id: str) -> str | None:
        choices = f"Choose from {', '.join(catalog.list_forecast_ids())}"
        if series_id not in catalog.series:
            return (
                f"there is no series {series_id!r}. {choices}, or add [series.ID] with its "
                "`currency`, and import its prices."
            )
        if series_id not in catalog.list_forecast_ids():
            return f"{series_id} is a signal or is switched off, so it has no forecast. {choices}."
        series_currency = normalize_currency_code(catalog[series_id].currency)
        spend_currency = self.spend.currency
        if not series_currency:
            return f"{series_id} has no currency. Set `currency` under [series.{series_id}]."
        if series_currency != spend_currency and (
            unknown := sorted({series_currency, spend_currency} - CONVERTIBLE)
        ):
            return (
                f"{series_id} is in {series_currency} and spend.currency is {spend_currency}, but "
                f"the ECB has no rate for {unknown[0]}. "
                f"Its currencies are {', '.join(sorted(CONVERTIBLE))}."
            )
        return None
