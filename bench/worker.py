"""A long-lived process that runs functions on request, and is stopped in between so that its threads cannot spin."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import ParamSpec, TypeVar

from bench.trial import UnsupportedError

P = ParamSpec("P")
R = TypeVar("R")

ROOT = Path(__file__).parent.parent


class WorkerError(Exception):
    """A function failed in a worker, or the worker died."""


class Worker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            # In a group of its own, a stopped worker is sent SIGHUP if this process dies.
            self._process = subprocess.Popen(
                [sys.executable, "-m", "bench.worker", str(theirs.fileno())],
                cwd=ROOT,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        self._process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((function, args, kwargs))
            outcome: R | Exception = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerError(f"its process ended with status {self._process.wait()}") from None
        self._process.send_signal(signal.SIGSTOP)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


def _serve(connection: Connection) -> None:
    while True:
        try:
            function, args, kwargs = connection.recv()
        except EOFError:
            os._exit(0)
        try:
            outcome = function(*args, **kwargs)
        except UnsupportedError as error:
            outcome = error
        except Exception as error:
            outcome = WorkerError(traceback.format_exception_only(error)[-1].strip())
        connection.send(outcome)


if __name__ == "__main__":
    # By its real name, so that the errors which it sends are the classes that the other end catches.
    from bench import worker

    worker._serve(Connection(int(sys.argv[1])))
