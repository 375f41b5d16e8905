"""How a product is timed and checked, for the `bench` command and for the comparisons with peers."""

from __future__ import annotations

import itertools
import math
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter, process_time, sleep
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pykernels as pk
from pykernels._jvm import java_class
from pykernels.cli.weights import Shape, random_activations, random_weight

# Calls go round this many bytes of copies of a weight, so that each finds its weight in DRAM and not in a cache.
ROTATION_BYTES = 256 << 20
# The largest `product_error` of a product that keeps float32 activations.
FLOAT32_TOLERANCE = 1e-4

_MOST_COPIES = 2048
_SETTLE_SECONDS = 0.01
_SETTLED = 0.9
_COMPILER_SECONDS = 5
_IDLE_SECONDS = 0.005
_BOXING_BYTES = 16384


def copies_to_rotate(weight_bytes: int, rotation_bytes: int = ROTATION_BYTES) -> int:
    return min(_MOST_COPIES, max(1, math.ceil(rotation_bytes / max(1, weight_bytes))))


class Stopwatch:
    """Times steps, taking them in turn and resuming where it stopped."""

    def __init__(self, steps: Sequence[Callable[[], object]], calls_per_step: int = 1) -> None:
        self._steps = itertools.cycle(steps)
        self._calls_per_step = calls_per_step

    def sample(self, seconds: float) -> float:
        """Runs for about `seconds`, and at least one step. Returns the median time of a call."""
        times = []
        before = perf_counter()
        deadline = before + seconds
        for step in self._steps:
            step()
            after = perf_counter()
            times.append(after - before)
            if after >= deadline:
                break
            before = perf_counter()
        return statistics.median(times) / self._calls_per_step

    def settle(self, patience: float) -> float:
        """Runs until the time of a call stops falling, or for `patience` seconds. Returns the last time."""
        deadline = perf_counter() + patience
        best, latest = math.inf, self.sample(_SETTLE_SECONDS)
        while latest < _SETTLED * best and perf_counter() < deadline:
            best, latest = latest, self.sample(_SETTLE_SECONDS)
        return latest


class Product(Stopwatch):
    """One product, ready to repeat: each step multiplies by the next copies of the weight."""

    def __init__(
        self, steps: Sequence[Callable[[], object]], result: Callable[[], NDArray[Any]], calls_per_step: int = 1
    ) -> None:
        super().__init__(steps, calls_per_step)
        self.result = result


def warm_up(product: Stopwatch, engine: pk.Engine, format_name: str, n: int, m: int) -> None:
    """Has the JIT compile the kernels of one product. `Engine.warm_up` would take twice as long, for every m."""
    # A small weight goes first, since a large one takes seconds a call until its kernels are compiled.
    stored = random_weight(format_name, Shape(512, min(n, 256)))
    with stored.pack() as small:
        run_until_compiled(narrowmul_product(engine, [small], random_activations(min(m, 64), stored.k)))
    if not run_until_compiled(product):
        print(f"narrowmul: {format_name} at m={m} is timed before the JIT has compiled it fully", file=sys.stderr)
    await_idle()


def await_idle() -> None:
    """Waits until this process's other threads are idle. A JIT compiler at work would take a core from a product."""
    deadline = perf_counter() + _COMPILER_SECONDS
    while perf_counter() < deadline:
        before = process_time()
        sleep(_IDLE_SECONDS)
        if process_time() - before < _IDLE_SECONDS / 4:
            return


def run_until_compiled(product: Stopwatch) -> bool:
    """Vector API code boxes its vectors until it is compiled. Its time says nothing: that is steady meanwhile."""
    threads = java_class("java.lang.management.ManagementFactory").getThreadMXBean()
    deadline = perf_counter() + _COMPILER_SECONDS
    while perf_counter() < deadline:
        before = threads.getTotalThreadAllocatedBytes()
        product.sample(0)
        if threads.getTotalThreadAllocatedBytes() - before < _BOXING_BYTES:
            return True
    return False


def narrowmul_product(engine: pk.Engine, copies: Sequence[pk.Weight], x: NDArray[np.float32]) -> Product:
    y = np.zeros((len(x), copies[0].shape[0]), np.float32)
    return Product([partial(engine.linear, x, copy, None, y) for copy in copies], lambda: y)


def numpy_product(copies: Sequence[NDArray[np.float32]], x: NDArray[np.float32]) -> Product:
    y = np.zeros((len(x), len(copies[0])), np.float32)
    return Product([partial(np.matmul, x, copy.T, y) for copy in copies], lambda: y)


def spread_indices(size: int, count: int = 48) -> NDArray[np.int64]:
    """Up to `count` indices below `size`, with the first and the last."""
    return np.unique(np.linspace(0, size - 1, count).astype(np.int64))


def product_error(x: NDArray[Any], weight_rows: NDArray[Any], outputs: NDArray[Any]) -> float:
    """The worst difference from a float64 product in a sample of rows, over the usual size of an output.

    `outputs[:, j]` belongs to `weight_rows[j]`. A NaN or an infinity that should not be there gives infinity.
    """
    rows = spread_indices(len(x), 8)
    finite = np.isfinite(weight_rows).all(axis=1)
    x, weights = x[rows].astype(np.float64), weight_rows[finite].astype(np.float64)
    if not weights.size:
        return 0.0
    # einsum, since a call of BLAS would leave its threads spinning during the next timing.
    difference = np.abs(outputs[rows][:, finite] - np.einsum("mk,nk->mn", x, weights))
    mean_squares = np.square(weights).mean(axis=1)
    usual = np.sqrt(np.outer(np.square(x).sum(axis=1), np.maximum(mean_squares, mean_squares.mean())))
    worst = float((difference / np.maximum(usual, np.finfo(np.float32).tiny)).max())
    return math.inf if math.isnan(worst) else worst
