"""What a wrong thread count costs: more threads than cores, or a core that another process holds."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pykernels as pk
from bench.check import Check
from bench.lab import Lab
from bench.selection import Selection
from pykernels.cli.timing import Product, narrowmul_product, warm_up
from pykernels.cli.weights import Shape, random_activations, random_weight

_FORMAT = "Q4_0"
_SAMPLE_SECONDS = 0.2


def _mean_seconds(product: Product) -> float:
    """A median would hide the calls that wait for a thread which has lost its core."""
    calls, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < _SAMPLE_SECONDS:
        product.sample(0)
        calls += 1
    return elapsed / calls


def _cost(shape: Shape, m: int, threads: int, right_threads: int) -> float:
    x = random_activations(m, shape.k)
    with random_weight(_FORMAT, shape).pack() as weight, pk.Engine(threads) as ours, pk.Engine(right_threads) as right:
        products = [narrowmul_product(engine, [weight], x) for engine in (ours, right)]
        warm_up(products[0], ours, _FORMAT, shape.n, m)
        return statistics.median(_mean_seconds(products[0]) / _mean_seconds(products[1]) for _ in range(3))


@contextmanager
def _busy_neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def contention(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Eight threads to a core, and a busy neighbour, against the right number of threads."""
    if not selection.has_format(_FORMAT):
        return
    lab.announce("contention")
    for shape in selection.shapes([Shape(576, 1536), Shape(4096, 4096)]):
        for m in selection.rows((1, 64)):
            case = f"{_FORMAT} {shape} m={m}"
            cost = lab.worker().call(_cost, shape, m, 8 * lab.threads, lab.threads)
            yield Check("Cost of eight threads to a core", case, cost, 2, at_most=True)
            with _busy_neighbour():
                cost = lab.worker().call(_cost, shape, m, lab.threads, max(1, lab.threads - 1))
            yield Check("Cost of using a core that a neighbour holds", case, cost, 2, at_most=True)
