"""The `narrowmul` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from pykernels.cli import bench, info, inspect
from pykernels.cli.terminal import printable

_INTERRUPTED = 130
_BROKEN_PIPE = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="narrowmul", description="Matrix products with narrow weights, on pure-Java kernels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, add_arguments in (
        ("info", info.show_info, None),
        ("inspect", inspect.run, inspect.add_arguments),
        ("bench", bench.run, bench.add_arguments),
        ("fetch-jdk", info.fetch_jdk, None),
    ):
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        if add_arguments:
            add_arguments(command)
        command.add_argument("--json", action="store_true", help="print JSON instead of text")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        return _BROKEN_PIPE
    except (OSError, ValueError, RuntimeError, ImportError, MemoryError) as error:
        print(f"narrowmul: {printable(_cause(error))}", file=sys.stderr)
        return 1
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__
