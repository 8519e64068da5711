"""The ECB's reference rates as series, in units per euro."""

from typing import Any

EURO = "EUR"
_ECB_CURRENCIES = (
    "AUD BRL CAD CHF CNY CZK DKK GBP HKD HUF IDR ILS INR ISK JPY KRW MXN MYR NOK NZD PHP PLN RON "
    "SEK SGD THB TRY USD ZAR"
)
CONVERTIBLE = frozenset([EURO, *_ECB_CURRENCIES.split()])


def normalize_currency_code(text: str) -> str:
    """Convert a lower-case code to upper case. Mixed case is preserved, because GBp is pence."""
    return text.upper() if text.islower() else text


def get_rate_id(currency: str) -> str:
    """Mixed case is preserved, so that GBp never gets the rate of GBP."""
    return f"ecb_{currency.lower() if currency.isupper() else currency}"


def list_conversion_rates(currency: str, target_currency: str) -> tuple[str, ...]:
    codes = {normalize_currency_code(currency)} ^ {normalize_currency_code(target_currency)}
    return tuple(map(get_rate_id, sorted(codes - {EURO})))


# A rate is added to a home's catalog only when its settings or an import name it.
RATE_ENTRIES: dict[str, dict[str, Any]] = {
    get_rate_id(code): {
        "name": f"{code} per euro, ECB reference rate",
        "role": "signal",
        "currency": code,
        "unit": EURO,
        "calendar": "target",
        "fixing_time": "16:00:00",
        "timezone": "Europe/Berlin",
        "source": "ecb",
        "symbol": code,
    }
    for code in _ECB_CURRENCIES.split()
}
