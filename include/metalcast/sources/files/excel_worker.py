"""Subprocess that reads a workbook from stdin and writes its worksheets to stdout as JSON.

Calamine allocates a sheet's whole bounding rectangle (up to gigabytes) and aborts if that fails.
Without process isolation, two distant cells in a small file could terminate the caller.
"""

import contextlib
import io
import json
import resource
import sys
import zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_CELL_COUNT = 2_000_000
MAX_UNPACKED_MB = 100
MAX_MEMORY_BYTES = 2**30
EXIT_TOO_LARGE = 3


def main() -> None:
    with contextlib.suppress(ValueError):  # macOS, or a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    content = sys.stdin.buffer.read()
    members = zipfile.ZipFile(io.BytesIO(content)).infolist() if content[:2] == b"PK" else []
    if sum(member.file_size for member in members) > MAX_UNPACKED_MB * 2**20:
        sys.exit(EXIT_TOO_LARGE)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets, cell_count = [], 0
    for entry in (
        metadata for metadata in workbook.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet
    ):
        sheet = workbook.get_sheet_by_name(entry.name, load_merged_cells=False)
        last_row, last_column = sheet.end or (0, 0)
        cell_count += (last_row + 1) * (last_column + 1)
        if cell_count > MAX_CELL_COUNT:
            sys.exit(EXIT_TOO_LARGE)
        rows = sheet.to_python(skip_empty_area=False)
        sheets.append((entry.name, entry.visible != SheetVisibleEnum.Visible, rows))
    sys.stdout.write(json.dumps(sheets, default=str))


if __name__ == "__main__":
    try:
        main()
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)
    except CalamineError as error:
        sys.exit(EXIT_TOO_LARGE if "limit exceeded" in str(error) else str(error))
