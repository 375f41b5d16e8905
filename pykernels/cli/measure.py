"""The `bench` command's measurements."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from threadpoolctl import threadpool_info, threadpool_limits

import pykernels as pk
from pykernels.cli import terminal
from pykernels.cli.roofline import Limits, flop_rate, read_rate
from pykernels.cli.timing import (
    FLOAT32_TOLERANCE,
    Product,
    copies_to_rotate,
    narrowmul_product,
    numpy_product,
    product_error,
    spread_indices,
    warm_up,
)
from pykernels.cli.weights import Shape, random_activations, random_weight
from pykernels.cli.workloads import Workload

_SAMPLES = 3
_SAMPLE_SECONDS = 0.02
_PATIENCE_SECONDS = 1.0
# One call of this length is sample enough.
_SLOW_SECONDS = 0.3
# BLAS threads spin for about this long after a call.
_BLAS_SPIN_SECONDS = 0.2


@dataclass(frozen=True)
class Cell:
    format: str
    k: int
    n: int
    m: int
    per_token: int
    route: str
    seconds: float
    gigabytes_per_second: float
    gigaflops_per_second: float
    share_of_limit: float | None
    numpy_seconds: float
    error: float


@dataclass(frozen=True)
class Results:
    threads: int
    vector_bits: int
    blas: str
    limits: Limits | None
    cells: list[Cell]


def measure(engine: pk.Engine, workloads: Sequence[Workload], rows: Sequence[int]) -> Results:
    """Raises RuntimeError if a product is wrong."""
    rotations = {workload.shape: workload.rotation_bytes for workload in workloads}
    vector_bits, limits, cells = pk.info().vector_bits, None, []
    with terminal.progress(1 + len(rotations) + len(workloads)) as begin:
        begin("measuring this machine's limits")
        if vector_bits:
            limits = Limits(read_rate(max(rotations.values()), engine.threads), flop_rate(engine.threads))
        numpy_seconds = {}
        with threadpool_limits(engine.threads):
            for shape, rotation_bytes in rotations.items():
                begin(f"NumPy {shape}")
                numpy_seconds[shape] = _time_numpy(shape, rows, rotation_bytes)
        time.sleep(_BLAS_SPIN_SECONDS)
        for workload in workloads:
            begin(f"{workload.format} {workload.shape}")
            cells += _time_narrowmul(engine, workload, numpy_seconds[workload.shape], limits)
    return Results(engine.threads, vector_bits, _blas(), limits, cells)


def _blas() -> str:
    """Names the kernels too, since a BLAS that takes this CPU for an old one flatters us."""
    found = (each for each in threadpool_info() if each["user_api"] == "blas")
    return next((f"{each['internal_api']} {each.get('architecture') or ''}".strip() for each in found), "system BLAS")


def _seconds(product: Product) -> float:
    first = product.sample(0)
    if first > _SLOW_SECONDS:
        return min(first, product.sample(0))
    product.settle(_PATIENCE_SECONDS)
    return statistics.median(product.sample(_SAMPLE_SECONDS) for _ in range(_SAMPLES))


def _time_numpy(shape: Shape, rows: Sequence[int], rotation_bytes: int) -> dict[int, float]:
    weight = random_weight("F32", shape).data
    copies = [weight, *(weight.copy() for _ in range(1, copies_to_rotate(weight.nbytes, rotation_bytes)))]
    return {m: _seconds(numpy_product(copies, random_activations(m, shape.k))) for m in rows}


def _time_narrowmul(
    engine: pk.Engine, workload: Workload, numpy_seconds: dict[int, float], limits: Limits | None
) -> list[Cell]:
    with ExitStack() as stack:
        source = map(stack.enter_context, workload.copies())
        first = next(source)
        copies = [first, *itertools.islice(source, copies_to_rotate(first.nbytes, workload.rotation_bytes) - 1)]
        (n, k), cells = first.shape, []
        for m, baseline in numpy_seconds.items():
            x = random_activations(m, k)
            product = narrowmul_product(engine, copies, x)
            warm_up(product, engine, workload.format, n, m)
            seconds, flops = _seconds(product), 2 * m * k * n
            columns = spread_indices(n)
            error = product_error(x, first.rows(columns), engine.linear(x, first)[:, columns])
            if error > FLOAT32_TOLERANCE:
                raise RuntimeError(f"wrong result for {workload.format} {workload.shape} at m={m}: error {error:.1e}")
            cells.append(
                Cell(
                    workload.format,
                    *workload.shape,
                    m=m,
                    per_token=workload.per_token,
                    route=engine.explain(x.shape, first).route,
                    seconds=seconds,
                    gigabytes_per_second=first.nbytes / seconds / 1e9,
                    gigaflops_per_second=flops / seconds / 1e9,
                    share_of_limit=limits.least_seconds(first.nbytes, flops) / seconds if limits else None,
                    numpy_seconds=baseline,
                    error=error,
                )
            )
        return cells
