"""Terminal output: results on standard output, progress and messages on standard error.

Control characters are replaced, and Rich markup is never interpreted.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metalcast.progress import ProgressTracker

_CONTROL_CHARACTER_REPLACEMENTS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], "?")
_PIPED_WIDTH = 200


def print_message(message: str) -> None:
    print(message.translate(_CONTROL_CHARACTER_REPLACEMENTS), file=sys.stderr)


def print_line(text: str = "") -> None:
    print(text.translate(_CONTROL_CHARACTER_REPLACEMENTS))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. A header that starts with ">" right-aligns its column."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header in headers:
        is_numeric = header.startswith(">")
        table.add_column(
            Text(header.lstrip(">")), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(cell.translate(_CONTROL_CHARACTER_REPLACEMENTS)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    console.print(Text(title.translate(_CONTROL_CHARACTER_REPLACEMENTS), "bold"), table, "")


@contextmanager
def show_progress() -> Iterator[ProgressTracker]:
    """Yield a tracker that shows progress bars on a terminal, and else prints each step's label."""
    if not sys.stderr.isatty():
        yield _track_without_bars
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:

        def track[Item](items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
            task_id = progress.add_task(label, total=total)
            for item in items:
                yield item
                progress.advance(task_id)
            progress.remove_task(task_id)

        yield track


def _track_without_bars[Item](
    items: Iterable[Item], label: str, total: int | None
) -> Iterator[Item]:
    if total != 0:
        print_message(f"{label}...")
    yield from items
