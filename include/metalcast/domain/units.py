"""Distinguish a different currency or unit from an alias of the same one."""

import re

_CURRENCY_ALIASES = {"$": "usd", "us$": "usd", "rmb": "cny", "yuan": "cny"}
_UNIT_ALIASES = {
    "t": "t mt ton tons tonne tonnes",
    "ozt": "ozt oz ounce ounces",
    "g": "g gram grams gramme",
    "others": "kg kilo kilogram kt lb lbs pound pounds cwt short long tola tael lot",
}


def is_other_currency(text: str, currency: str) -> bool:
    return _CURRENCY_ALIASES.get(text.lower(), text.lower()) not in ("", currency.lower())


def is_other_unit(text: str, unit: str) -> bool:
    """Return whether `text` names a weight other than `unit`, or a multiple of it."""
    words = set(re.findall(r"[a-z]+", text.lower()))
    other_spellings = (aliases.split() for name, aliases in _UNIT_ALIASES.items() if name != unit)
    return text[:1].isdigit() or any(map(words.intersection, other_spellings))
