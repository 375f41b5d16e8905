"""`python -m bench`: runs suites of speed targets against other libraries, on Linux."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import distributions
from pathlib import Path

import pykernels as pk
from bench.lab import Effort, Lab
from bench.report import Report
from bench.selection import Selection
from bench.suites import overheads, products
from bench.suites.cold_start import cold_start
from bench.suites.contention import contention
from bench.suites.real_weights import real_weights
from bench.suites.sweep import sweep
from bench.worker import WorkerError
from pykernels.cli import options, terminal

_TARGET_SUITES = {
    "floats": products.floats,
    "nbits": products.nbits,
    "gguf": products.gguf,
    "jvm": products.jvm,
    "avx2": products.avx2,
    "int8": products.int8,
    "thin": products.thin,
    "translation": products.translation,
    "scalar": products.scalar,
    "codecs": overheads.codecs,
    "calls": overheads.calls,
    "packing": overheads.packing,
    "cold": cold_start,
    "contention": contention,
    "real": real_weights,
}
_SUITES = _TARGET_SUITES | {"sweep": sweep}
_PEER_PACKAGES = ("llama_cpp_python", "onnxruntime", "torch", "numpy")


def _parser() -> argparse.ArgumentParser:
    suites = "\n".join(f"  {name:13}{suite.__doc__}" for name, suite in _SUITES.items())
    parser = argparse.ArgumentParser(
        prog="./run compare",
        description="Times Narrowmul beside other libraries, and holds it to its speed targets.",
        epilog=f"suites:\n{suites}\n  {'targets':13}All from floats to real (the default).",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    options.add_filters(parser)
    parser.add_argument("--seed", type=int, default=Selection.seed, help="the sweep's seed")
    parser.add_argument("--seconds", type=float, default=Selection.sweep_seconds, help="the sweep's time budget")
    parser.add_argument("--rounds", type=options.positive, default=Effort.rounds, help="turns that each contender gets")
    parser.add_argument(
        "--rotate-mib",
        type=options.positive,
        default=Effort.rotation_bytes >> 20,
        metavar="N",
        help="copies of a weight fill this much; keep it far above the size of the caches (default: %(default)s)",
    )
    parser.add_argument("--load", type=Path, nargs="+", metavar="JSON", help="report saved runs, and time nothing")
    parser.add_argument("--brief", action="store_true", help="leave out the tables of single cells")
    parser.add_argument("--json", type=options.output_path, metavar="FILE", help="saved after each suite")
    parser.add_argument("--markdown", type=options.output_path, metavar="FILE")
    parser.add_argument("--plot", type=options.plot_path, metavar="FILE")
    return parser


def _machine(lab: Lab) -> dict[str, str]:
    cpu = (
        line.partition(":")[2].strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if "model name" in line
    )
    info = lab.worker().call(pk.info)
    return {
        "CPU": next(cpu, os.uname().machine),
        "threads": str(lab.threads),
        "JVM": f"{info.jvm}, {info.vector_bits}-bit vectors",
        "limits": str(lab.limits()),
        "peers": ", ".join(f"{name} {found.version}" for name in _PEER_PACKAGES for found in distributions(name=name)),
        "rotation": f"{lab.effort.rotation_bytes >> 20} MiB",
    }


def _run(arguments: argparse.Namespace, suites: Sequence[str]) -> tuple[Report, bool]:
    """The report, and whether all of Narrowmul's own trials ran and were right."""
    filters = arguments.format or (), arguments.shape or (), arguments.rows or ()
    selection = Selection(*filters, arguments.seed, arguments.seconds)
    effort = Effort(rounds=arguments.rounds, rotation_bytes=arguments.rotate_mib << 20)
    threads = arguments.threads or len(os.sched_getaffinity(0))
    with terminal.progress() as announce, closing(Lab(threads, effort, announce)) as lab:
        report, durations, failures = Report(_machine(lab)), [], []
        for name in suites:
            started = time.monotonic()
            try:
                for check in _SUITES[name](lab, selection):
                    report.checks.append(check)
            except (WorkerError, OSError, RuntimeError) as error:  # The other suites' figures are still worth having.
                failures.append(f"the rest of the {name} suite: {error}")
            durations.append(f"{name} {time.monotonic() - started:.0f} s")
            report.machine["suites"] = ", ".join(durations)
            report.problems = failures + [f"{trial}: {cause}" for trial, cause in lab.problems.items()]
            report.measurements = [each.as_dict() for each in lab.measurements]
            if arguments.json:
                report.write_json(arguments.json)
    return report, not failures and not any(trial.entry.contender.is_ours for trial in lab.problems)


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status tells of wrong results and failures. A missed target is reported, and is not an error."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    names = [
        each for name in arguments.suites or ["targets"] for each in (_TARGET_SUITES if name == "targets" else [name])
    ]
    if unknown := set(names) - _SUITES.keys():
        parser.error(f"unknown suite {unknown.pop()!r}; choose from targets, {', '.join(_SUITES)}")
    report, sound = (Report.read(arguments.load), True) if arguments.load else _run(arguments, names)
    report.show(sys.stdout, cells=not arguments.brief)
    if arguments.json:
        report.write_json(arguments.json)
    if arguments.markdown:
        with arguments.markdown.open("w", encoding="utf-8") as file:
            report.show(file, markdown=True, cells=not arguments.brief)
    if arguments.plot:
        from bench import plot  # matplotlib is slow to import.

        plot.save(report, arguments.plot)
    return 0 if sound else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, WorkerError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
