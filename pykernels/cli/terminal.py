"""Tables, numbers and progress for a terminal. Names from a file are shown as text, never obeyed."""

from __future__ import annotations

import itertools
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from rich import box, filesize
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

_UNWRAPPED = 10_000


def printable(text: str) -> str:
    """Spells out escape codes, line breaks, direction marks and the like."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def console(file: IO[str] | None = None) -> Console:
    stream = file or sys.stdout
    return Console(
        file=stream, width=None if stream.isatty() else _UNWRAPPED, markup=False, emoji=False, highlight=False
    )


def print_table(
    output: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], *, markdown: bool = False
) -> None:
    """A heading that starts with `>` is for numbers, and is set to the right."""
    plain = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table = Table(box=box.MARKDOWN) if markdown else plain
    for heading in headings:
        table.add_column(heading.removeprefix(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    with output.capture() as drawn:
        output.print(table)
    output.file.writelines(f"{line.rstrip()}\n" for line in drawn.get().splitlines())


@contextmanager
def progress(total: int | None = None) -> Iterator[Callable[[str], None]]:
    """Yields a function to call at the start of each step. Shows a bar on a terminal, and a line a step elsewhere."""
    errors = console(sys.stderr)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    # No refresh thread: it would run in the middle of timings.
    with Progress(*columns, console=errors, transient=True, auto_refresh=False, disable=not errors.is_terminal) as bar:
        task, steps = bar.add_task("", total=total), itertools.count()

        def begin(step: str) -> None:
            bar.update(task, description=printable(step), completed=next(steps), refresh=True)
            if bar.disable:
                errors.print(printable(step))

        yield begin


def figure(value: float) -> str:
    """Three significant digits or more, with no exponent."""
    return (
        f"{value:.0f}"
        if abs(value) >= 100 or value == 0
        else f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"
    )


def milliseconds(seconds: float | None) -> str | None:
    return None if seconds is None else figure(seconds * 1e3)


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"


def size(nbytes: int) -> str:
    return filesize.decimal(nbytes)


def print_json(value: object) -> None:
    """Prints ASCII only, so that no name in it can act on a terminal."""
    print(json.dumps(value, indent=2, allow_nan=False))
