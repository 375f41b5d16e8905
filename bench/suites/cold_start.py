"""How soon a new Python process gets its first product, and its full speed."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing

from bench import newcomer
from bench.check import Check
from bench.lab import Lab, environment
from bench.selection import Selection
from bench.trial import OURS
from bench.worker import Worker
from pykernels.cli.weights import FORMATS


def cold_start(lab: Lab, selection: Selection) -> Iterator[Check]:
    """A new process: its first product, its speed after 3 s, and each format's first call."""
    lab.announce("cold start")
    first, *others = selection.formats(dict.fromkeys(("BF16", *FORMATS)))
    started = time.monotonic()
    with closing(Worker(environment(OURS))) as worker:
        ready, answered, slowdown = worker.call(newcomer.first_seconds, first, lab.threads, started)
        yield Check("A new process", f"first {first} {newcomer.SHAPE} product", answered, 1.5, "s", at_most=True)
        yield Check("A new process", "of which Python, imports and making the array", ready, unit="s")
        yield Check("A new process", "time of a call after 3 s, over the steady time", slowdown, 1.2, at_most=True)
        for name in others:
            seconds = worker.call(newcomer.first_call_seconds, name, lab.threads)
            yield Check("A format's first call in a running JVM", name, seconds, 0.3, "s", at_most=True)
