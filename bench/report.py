"""The results of a run, as JSON and as tables for a terminal or a Markdown page."""

from __future__ import annotations

import json
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from bench.check import Check
from pykernels.cli import terminal
from pykernels.cli.terminal import figure, milliseconds, percent

# The target whose cells are random, and so are ranked instead of listed.
SWEEP_CELLS = "Sweep cells against the fastest peer"

_WORST_SHOWN = 20
_MARKDOWN = re.compile(r"[\\|<*`[]")
_CELL_HEADINGS = ("format", "k x n", ">m", ">ms", ">error", ">roofline", "rival", ">its ms", ">its error")
_Section = tuple[str, Sequence[str], list[Sequence[object]]]


@dataclass
class Report:
    machine: dict[str, str]
    checks: list[Check] = field(default_factory=list)
    # Every timing, the slower peers' too.
    measurements: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @staticmethod
    def read(paths: Sequence[Path]) -> Report:
        """Joins saved runs. Where two have the same cell, the later one counts."""
        runs = [json.loads(path.read_text()) for path in paths]
        checks = (
            Check(**{k: v for k, v in check.items() if k != "verdict"}) for run in runs for check in run["checks"]
        )
        latest = {(check.target, check.case, check.format, check.m): check for check in checks}
        measurements, problems = ([item for run in runs for item in run[key]] for key in ("measurements", "problems"))
        return Report(runs[-1]["machine"], list(latest.values()), measurements, problems)

    def write_json(self, path: Path) -> None:
        checks = [asdict(check) | {"verdict": check.verdict} for check in self.checks]
        path.write_text(json.dumps(asdict(self) | {"checks": checks}, indent=1) + "\n")

    def show(self, file: IO[str], *, markdown: bool = False, cells: bool = True) -> None:
        console = terminal.console(file)
        for title, headings, rows in self._sections(cells):
            console.print(f"### {title}" if markdown else f"\n{title}", style="bold")
            if markdown:  # Its blank top and bottom edges set the table apart.
                rows = [
                    [None if cell is None else _MARKDOWN.sub(r"\\\g<0>", str(cell)) for cell in row] for row in rows
                ]
            terminal.print_table(console, headings, rows, markdown=markdown)

    def _sections(self, cells: bool) -> Iterator[_Section]:
        yield "Machine", ("item", "value"), list(self.machine.items())
        for target in dict.fromkeys(check.target for check in self.checks):
            checks = [check for check in self.checks if check.target == target]
            if target == SWEEP_CELLS:
                yield from _rankings(checks)
            elif checks[0].m is None:
                yield target, ("", ">measured", ">target", ""), [(check.case, *_judgement(check)) for check in checks]
            else:
                yield _summary(target, checks)
                if cells:
                    yield _cells(f"{target}: each cell", sorted(checks, key=lambda check: (check.format, check.m)))
        if waivers := {check.waiver for check in self.checks if check.verdict == "waived"}:
            yield "Waivers", ("a miss does not count where",), [(waiver,) for waiver in waivers]
        if self.problems:
            yield "Left out", ("trial and cause",), [(problem,) for problem in self.problems]
        verdicts = Counter(check.verdict for check in self.checks if check.verdict)
        yield "All targets", ("verdict", ">count"), list(verdicts.most_common())


def _amount(value: float | None, unit: str) -> str | None:
    if value is None:
        return None
    number = f"{value:.2f}" if unit == "x" else str(value) if isinstance(value, int) else figure(value)
    return f"{number}{unit}" if unit in ("x", "%", "") else f"{number} {unit}"


def _goal(check: Check) -> str | None:
    return None if check.goal is None else f"{'≤' if check.at_most else '≥'} {_amount(check.goal, check.unit)}"


def _judgement(check: Check) -> tuple[str | None, str | None, str]:
    return _amount(check.value, check.unit), _goal(check), check.verdict


def _error(error: float | None) -> str | None:
    return None if error is None else f"{error:.0e}"


def _cells(title: str, checks: list[Check]) -> _Section:
    rows: list[Sequence[object]] = [
        (
            *(check.format, check.case, check.m),
            *(milliseconds(check.seconds), _error(check.error), percent(check.share_of_roofline)),
            *(check.rival, milliseconds(check.rival_seconds), _error(check.rival_error)),
            *_judgement(check),
        )
        for check in checks
    ]
    return title, (*_CELL_HEADINGS, ">ratio", ">target", ""), rows


def _over_shapes(checks: list[Check]) -> str | None:
    """The geometric mean, and how many shapes meet the target."""
    values = [check.value for check in checks if check.value]
    if not values:
        return "not measured" if checks else None
    mean = f"{statistics.geometric_mean(values):.2f}x"
    met = sum(check.verdict in ("pass", "waived") for check in checks)
    waived = " waived" if any(check.verdict == "waived" for check in checks) else ""
    return mean if checks[0].goal is None else f"{mean} ({met}/{len(checks)} {_goal(checks[0])}{waived})"


def _summary(target: str, checks: list[Check]) -> _Section:
    row_counts = sorted({check.m or 0 for check in checks})
    rows: list[Sequence[object]] = [
        (name, *(_over_shapes([check for check in checks if (check.format, check.m) == (name, m)]) for m in row_counts))
        for name in dict.fromkeys(check.format for check in checks)
    ]
    return target, ("format", *(f">m={m}" for m in row_counts)), rows


def _rankings(checks: list[Check]) -> Iterator[_Section]:
    timed = [check for check in checks if check.goal]
    by_peer = sorted(timed, key=lambda check: check.value or 0)
    by_roofline = sorted(timed, key=lambda check: check.share_of_roofline or 0)
    yield _cells("Sweep: the worst cells against the fastest peer", by_peer[:_WORST_SHOWN])
    yield _cells("Sweep: the worst cells by share of the roofline", by_roofline[:_WORST_SHOWN])
