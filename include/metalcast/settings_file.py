"""Decode and parse `metalcast.toml`, with errors in the spend settings reported separately."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from turbohtml.detect import detect

from metalcast.domain.catalog import Budgets
from metalcast.domain.exposures import Book
from metalcast.errors import MetalcastError

TomlTable = dict[str, Any]

_NUMBER_FORMAT = (
    "write numbers without quotes or thousands separators, and with a decimal point: "
    "11800, 11_800 or 0.5"
)
_NUMBER_ERROR_TYPES = {"float_type", "float_parsing", "int_parsing"}
_NUMBER_WITH_SEPARATOR = re.compile(r"=\s*[-+]?\d[\d_]*+(?:\.\d+)?+[,.'\u2019\s]\d")
# A table ends at the next header, even if that header has no opening bracket.
_TABLE_BODY = r".*(?:\n(?![ \t]*(?:\[|[\w.]+\])).*)*"
_SPEND_TABLES = re.compile(rf"(?m)^[ \t]*\[+[ \t]*(?:spend|exposures?)\b{_TABLE_BODY}")
_SERIES_BUDGETS = re.compile(
    rf"(?m)^[ \t]*(?:\[series\.\w+\.budgets\]{_TABLE_BODY}|budgets\b(?:.*\{{[^][{{}}]*\}})?.*)"
)
# An amount that was typed in a key's position, as it appears in a validation error.
_NUMERIC_KEY = re.compile(r"(?!(?:19|20)\d\d$)[\d_,. ]+")
_MIN_KEY_SIMILARITY = 0.8
_BUDGETS = TypeAdapter[dict[str, float]](Budgets)


class SettingsFile(NamedTuple):
    """The file's tables, without the invalid spend settings that `spend_errors` describes."""

    tables: TomlTable
    spend_errors: list[str]


def read_settings_text(path: Path) -> str:
    content = path.read_bytes()
    return content.decode(detect(content).codec or "utf-8", "replace").removeprefix("\ufeff")


def read_settings_file(path: Path) -> SettingsFile:
    """Raise `MetalcastError` for a syntax error outside the spend settings."""
    tables, spend_errors = _parse_toml(path) if path.exists() else ({}, [])
    return SettingsFile(tables, spend_errors + _remove_invalid_spend_settings(tables))


def describe_validation_errors(error: ValidationError, *prefix: str) -> str:
    """Format each error with `prefix` and its key path. Omit values, which may be secret."""
    descriptions = []
    for detail in error.errors():
        location, message = ".".join(map(str, (*prefix, *detail["loc"]))), detail["msg"]
        if detail["type"] == "extra_forbidden":
            message = "unknown key"
        elif detail["type"] in _NUMBER_ERROR_TYPES:
            message = _NUMBER_FORMAT
        description = f"{location}: {message}"
        for key in (*detail["loc"], *re.findall(r"'([^']*)'", message)):
            if isinstance(key, str) and _NUMERIC_KEY.fullmatch(key):
                description = re.sub(rf"(?<=['.]){re.escape(key)}(?=['.:])", "NUMBER", description)
        descriptions.append(description)
    return "; ".join(descriptions)


def _parse_toml(path: Path) -> tuple[TomlTable, list[str]]:
    """Return the tables, and the syntax error if the text parses without its spend settings."""
    text = read_settings_text(path)
    try:
        return tomllib.loads(text), []
    except tomllib.TOMLDecodeError as error:
        spend_error = _describe_syntax_error(error)
    for pattern in (_SPEND_TABLES, _SERIES_BUDGETS):
        # Line numbers are preserved for the error below.
        text = pattern.sub(lambda match: "\n" * match[0].count("\n"), text)
        try:
            return tomllib.loads(text), [spend_error]
        except tomllib.TOMLDecodeError as error:
            other_error = _describe_syntax_error(error)
    raise MetalcastError(f"{path} is not valid TOML: {other_error}. Correct that line.")


def _describe_syntax_error(error: tomllib.TOMLDecodeError) -> str:
    line = error.doc.split("\n")[error.lineno - 1]
    cause = _NUMBER_FORMAT if _NUMBER_WITH_SEPARATOR.search(line) else error.msg
    return f"line {error.lineno}, column {error.colno}: {cause}"


def _remove_invalid_spend_settings(tables: TomlTable) -> list[str]:
    """Delete invalid spend tables and series budgets from `tables`, and return their errors."""
    errors = [f"{key}: unknown key" for key in _remove_misspelled_keys(tables, *Book.model_fields)]
    try:
        Book.model_validate({key: tables[key] for key in Book.model_fields if key in tables})
    except ValidationError as error:
        errors.append(describe_validation_errors(error))
        for key in Book.model_fields:
            tables.pop(key, None)
    series_tables = tables.get("series")
    for series_id, entry in series_tables.items() if isinstance(series_tables, dict) else ():
        if not isinstance(entry, dict):
            continue
        misspelled_keys = _remove_misspelled_keys(entry, "budgets")
        errors += [f"series.{series_id}.{key}: unknown key" for key in misspelled_keys]
        try:
            _BUDGETS.validate_python(entry.get("budgets", {}))
        except ValidationError as error:
            errors.append(describe_validation_errors(error, "series", series_id, "budgets"))
            del entry["budgets"]
    return errors


def _remove_misspelled_keys(table: TomlTable, *expected_keys: str) -> list[str]:
    keys = [
        key
        for key in table
        if key not in expected_keys
        and get_close_matches(key.lower(), expected_keys, cutoff=_MIN_KEY_SIMILARITY)
    ]
    for key in keys:
        del table[key]
    return keys
