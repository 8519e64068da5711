"""Detect a file's format and encoding, and parse it into cell grids within the size limits."""

import csv
import io
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from turbohtml.detect import detect

from metalcast.sources.files import excel_worker
from metalcast.sources.files.cells import Cell, CellGrid, CellRow, to_cell
from metalcast.sources.files.errors import ReadError
from metalcast.sources.files.excel_worker import EXIT_TOO_LARGE, MAX_CELL_COUNT, MAX_UNPACKED_MB
from metalcast.sources.files.table import count_dates_by_column

MAX_FILE_MB, MAX_LINE_COUNT, MAX_COLUMN_COUNT, MAX_JSON_DEPTH = 20, 500_000, 1_000, 9
WORKBOOK_TIMEOUT_SECONDS = 20
_SIZE_REMEDY = "Save only the dates and prices in a new file."
_FORMAT_REMEDY = "Save it as .xlsx or UTF-8 CSV."
_SEPARATORS = ["\t", ";", "|", ",", "  ", " "]
# A spreadsheet that expects another separator reads each line as one cell, and saves it quoted.
_QUOTED_LINE = re.compile(r'^"((?:[^"\n]|"")++)"[;,\t]*$', re.MULTILINE)
# A JSON list of at most this length is part of its record, such as a price in three currencies.
_MAX_INLINE_LIST_LENGTH = 4
_JsonPath = tuple[str, ...]


def read_grids(path: Path) -> list[CellGrid]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_MB * 2**20 + 1)
    except OSError as error:
        raise ReadError(f"it cannot be opened: {error.strerror}.") from None
    if len(content) > MAX_FILE_MB * 2**20:
        raise ReadError(f"it is larger than the limit of {MAX_FILE_MB} MB. {_SIZE_REMEDY}")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # ZIP, or OLE2 (.xls)
        return _parse_workbook(content)
    text = content.decode(detect(content).codec or "utf-8", "replace").removeprefix("\ufeff")
    if not text.strip():
        raise ReadError("it is empty. Export it again.")
    if "\0" in text or re.match(r"\s*(%PDF|<[!?]|<html|<table)", text, re.IGNORECASE):
        raise ReadError(f"it is a web page, XML, PDF or binary, not plain text. {_FORMAT_REMEDY}")
    return _parse_json(text) if re.match(r'\s*[\[{]\s*[\[\]{}"]', text) else [_parse_text(text)]


def _check_limits(line_count: int = 0, column_count: int = 0, cell_count: int = 0) -> None:
    if (
        line_count > MAX_LINE_COUNT
        or column_count > MAX_COLUMN_COUNT
        or cell_count > MAX_CELL_COUNT
    ):
        raise ReadError(
            f"it exceeds the limit of {MAX_LINE_COUNT:,} lines, {MAX_COLUMN_COUNT:,} columns or "
            f"{MAX_CELL_COUNT:,} values. {_SIZE_REMEDY}"
        )


def _parse_text(text: str) -> CellGrid:
    """Split `text` at the separator that gives the most rows with a date and a number."""
    text, notes = io.StringIO(text, newline=None).read(), []
    _check_limits(line_count=text.count("\n"))
    unquoted, quoted_count = _QUOTED_LINE.subn(lambda match: match[1].replace('""', '"'), text)
    if 2 * quoted_count > len(re.findall(r"\S\n", text)):
        text, notes = unquoted, ["the quotes around whole lines removed"]
    sample = "\n".join(text[:50_000].split("\n")[:100] + text[-5_000:].split("\n")[1:])

    def score_separator(separator: str) -> list[int]:
        """Count the rows with text dates and, to break ties, with numeric dates allowed."""
        rows = _split_rows(sample, separator, strict=False)
        return [
            max(count_dates_by_column(rows, allow_numeric=allow_numeric).values(), default=0)
            for allow_numeric in (False, True)
        ]

    separator = max(
        (mark for mark in _SEPARATORS if mark in sample), key=score_separator, default=","
    )
    notes += ["columns split at spaces"] if " " in separator else []
    return CellGrid(
        _split_rows(text, separator, strict=True), separator=separator[0], notes=tuple(notes)
    )


def _split_rows(text: str, separator: str, *, strict: bool) -> list[CellRow]:
    """If `strict`, enforce the column limit and reject a quoted field that contains data rows."""
    if " " in separator:
        text, separator = (
            re.sub(f"{separator}+", "\t", "\n".join(map(str.strip, text.split("\n")))),
            "\t",
        )
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line_number = [], 1
    try:
        for fields in reader:
            _check_limits(column_count=len(fields) if strict else 0)
            if strict and reader.line_num > line_number:  # The record spans several lines.
                record_text = "\n".join(fields).replace('"', "")[:5_000]
                inner_rows = _split_rows(record_text, separator, strict=False)
                if count_dates_by_column(inner_rows, allow_numeric=False):
                    raise csv.Error("a quote is opened and not closed")
            if any(cells := [field.strip() for field in fields]):
                rows.append(CellRow(line_number, [*cells]))
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise ReadError(
            f"line {line_number} is malformed: {error}. Look for an unmatched quote."
        ) from None
    return rows


def _parse_workbook(content: bytes) -> list[CellGrid]:
    command = [sys.executable, "-P", excel_worker.__file__]
    try:
        worker = subprocess.run(
            command, input=content, capture_output=True, timeout=WORKBOOK_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ReadError(
            f"it did not open in {WORKBOOK_TIMEOUT_SECONDS} seconds. {_SIZE_REMEDY}"
        ) from None
    if worker.returncode < 0 or worker.returncode == EXIT_TOO_LARGE:
        raise ReadError(
            f"the workbook unpacks to more than the limit of {MAX_UNPACKED_MB} MB or "
            f"{MAX_CELL_COUNT:,} cells, including empty cells between filled ones. {_SIZE_REMEDY}"
        )
    if worker.returncode:
        raise ReadError(f"it is corrupt, password-protected or not a workbook. {_FORMAT_REMEDY}")
    grids = []
    for name, is_hidden, values in json.loads(worker.stdout, parse_int=float):
        rows = [CellRow(number, list(map(to_cell, row))) for number, row in enumerate(values, 1)]
        if rows and len(rows[0].cells) == 1:  # Text that the spreadsheet did not split.
            grid = _parse_text("\n".join(str(row.cells[0]) for row in rows))
        else:
            grid = CellGrid([row for row in rows if any(cell != "" for cell in row.cells)])
        grids.append(grid._replace(sheet_name=name, is_hidden=is_hidden))
    return grids


def _parse_json(text: str) -> list[CellGrid]:
    """Return a grid per list of records, object keyed by date, or group of parallel lists."""
    _check_limits(cell_count=sum(map(text.count, ",[")))
    # JSON Lines becomes one array.
    joined, is_json_lines = re.subn(r"\}(?=\r?\n\s*\{)", "},", text)
    try:
        root = json.loads(
            f"[{joined}]" if is_json_lines else text, parse_int=float, parse_constant=str
        )
        groups: dict[_JsonPath, dict[_JsonPath, Any]] = {}
        for sequence_count, (path, sequence) in enumerate(_find_sequences(root, ()), 1):
            _check_limits(column_count=sequence_count)
            children = _get_children(sequence)
            # Sequences of scalars with equal keys are parallel columns of one grid.
            has_records = isinstance(children[min(children)], list | dict)
            groups.setdefault(path if has_records else tuple(children), {})[path] = sequence
        return [*map(_build_json_grid, groups.values())] or [_build_json_grid({(): [root]})]
    except (ValueError, RecursionError) as error:
        raise ReadError(f"the JSON is malformed ({error}). Export it again.") from None


def _get_children(node: Any) -> dict[str, Any]:
    """Return an object's members, or a list's items by 1-based index. A scalar has none."""
    items = enumerate(node if isinstance(node, list) else (), 1)
    return node if isinstance(node, dict) else {str(number): item for number, item in items}


def _find_sequences(node: Any, path: _JsonPath) -> Iterator[tuple[_JsonPath, Any]]:
    """Yield lists and objects keyed by dates or numbers, unless they only wrap longer ones."""
    children = _get_children(node) if len(path) < MAX_JSON_DEPTH else {}
    _check_limits(line_count=len(children))
    if children and all(re.fullmatch(r"-?\d[-\d/.:+TZ ]*", key) for key in children):
        first_child = children[min(children)]
        nested = _find_sequences(first_child, (*path, "")) if isinstance(first_child, dict) else ()
        max_nested_length = max(len(children), _MAX_INLINE_LIST_LENGTH)
        if all(len(sequence) <= max_nested_length for _, sequence in nested):
            yield path, node
            return
    for key, child in children.items():
        yield from _find_sequences(child, (*path, key[:200]))


def _flatten_record(node: Any, path: _JsonPath) -> Iterator[tuple[str, Cell]]:
    """Yield each scalar under `node` with its dotted path."""
    if not isinstance(node, list | dict):
        yield ".".join(path), to_cell(node)
    for key, child in _get_children(node).items():
        yield from _flatten_record(child, (*path[-MAX_JSON_DEPTH:], key[:200]))


def _build_json_grid(sequences: dict[_JsonPath, Any]) -> CellGrid:
    """Join `sequences` on their keys. Row 0 is the header, and record n has line number n."""
    records: dict[str, dict[str, Cell]] = {}
    for path, sequence in sequences.items():
        for key, item in _get_children(sequence).items():
            record = records.setdefault(key, {"key": key} if isinstance(sequence, dict) else {})
            record.update(_flatten_record(item, path if len(sequences) > 1 else ()))
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    _check_limits(column_count=len(names), cell_count=len(records) * len(names))
    header = CellRow(0, ["" if name.isdecimal() else name for name in names])
    rows = [
        CellRow(number, [record.get(name, "") for name in names])
        for number, record in enumerate(records.values(), 1)
    ]
    return CellGrid([header, *rows], ".".join(min(sequences, key=lambda path: len(path))) or None)
