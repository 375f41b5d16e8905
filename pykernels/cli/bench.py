"""The `bench` command: its options, and what it prints."""

from __future__ import annotations

import argparse
import importlib.util
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import pykernels as pk
from pykernels.cli import options, terminal
from pykernels.cli.measure import Cell, Results, measure
from pykernels.cli.terminal import figure, milliseconds, percent
from pykernels.cli.weights import STANDARD_ROWS
from pykernels.cli.workloads import built_in_workloads, model_workloads

_HEADINGS = ("format", "k x n", ">m", "route", ">ms", ">GB/s", ">GFLOP/s", ">limit", ">NumPy", ">speed-up", ">error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL", help="time this model's own matrices")
    options.add_filters(parser)
    parser.add_argument("--plot", type=options.plot_path, metavar="FILE", help="save a chart as .png, .svg or .pdf")


def run(arguments: argparse.Namespace) -> None:
    """Time and check products beside NumPy, on built-in shapes or on a model's."""
    if arguments.plot and not importlib.util.find_spec("matplotlib"):
        raise ImportError("--plot needs matplotlib: pip install 'narrowmul[plot]'")
    formats, shapes = arguments.format or (), arguments.shape or ()
    with ExitStack() as stack:
        if arguments.model:
            workloads = model_workloads(stack.enter_context(pk.load(arguments.model)), formats, shapes)
            if not workloads:
                filtered = " of that format and shape" if formats or shapes else ""
                raise ValueError(f"{arguments.model} has no matrix{filtered} that can be multiplied")
        else:
            workloads = built_in_workloads(formats, shapes)
        engine = stack.enter_context(pk.Engine(arguments.threads))
        results = measure(engine, workloads, sorted(set(arguments.rows or STANDARD_ROWS)))
    # Only the whole of a model makes a token.
    tokens = _per_token(results.cells) if arguments.model and not formats and not shapes else []
    if arguments.json:
        terminal.print_json(asdict(results) | {"per_token": tokens})
    else:
        _show(results, tokens)
    if arguments.plot:
        _plot(results, arguments.plot)


def _per_token(cells: list[Cell]) -> list[dict[str, float]]:
    return [
        {
            "m": m,
            "seconds": sum(cell.per_token * cell.seconds for cell in cells if cell.m == m) / m,
            "numpy_seconds": sum(cell.per_token * cell.numpy_seconds for cell in cells if cell.m == m) / m,
        }
        for m in dict.fromkeys(cell.m for cell in cells if cell.per_token)
    ]


def _setting(results: Results) -> str:
    threads = f"{results.threads} thread{'s' * (results.threads != 1)}"
    return f"{threads}, {results.vector_bits}-bit vectors" if results.vector_bits else f"{threads}, no vectors"


def _show(results: Results, tokens: list[dict[str, float]]) -> None:
    console = terminal.console()
    console.print(f"{_setting(results)}. Limits: {results.limits or 'unknown; see narrowmul info'}.")
    console.print(f"NumPy is in ms, on float32 weights ({results.blas}). All results are right.\n")
    rows = (
        (
            *(cell.format, f"{cell.k}x{cell.n}", cell.m, cell.route, milliseconds(cell.seconds)),
            *(figure(cell.gigabytes_per_second), figure(cell.gigaflops_per_second), percent(cell.share_of_limit)),
            *(milliseconds(cell.numpy_seconds), f"{cell.numpy_seconds / cell.seconds:.2f}x", f"{cell.error:.0e}"),
        )
        for cell in results.cells
    )
    terminal.print_table(console, _HEADINGS, rows)
    if tokens:
        console.print("\nMatmul time per token, in batches of m tokens:")
        headings = (">m", ">ms", ">tokens/s", ">NumPy ms")
        totals = (
            (t["m"], milliseconds(t["seconds"]), figure(1 / t["seconds"]), milliseconds(t["numpy_seconds"]))
            for t in tokens
        )
        terminal.print_table(console, headings, totals)


def _plot(results: Results, path: Path) -> None:
    from pykernels.cli.plot import Bar, save_speedups  # needs an optional package

    bars = [Bar(f"{c.format} {c.k}x{c.n}", c.format, c.m, c.numpy_seconds / c.seconds) for c in results.cells]
    save_speedups(bars, "Narrowmul's speed over float32 NumPy (right of the line is faster)", _setting(results), path)
