"""The cold-start suite's new process. Its time includes starting Python, imports and making the weight."""

from __future__ import annotations

import time

import pykernels as pk
from pykernels.cli.timing import narrowmul_product
from pykernels.cli.weights import Shape, random_activations, random_weight

SHAPE = Shape(4096, 4096)


def first_seconds(format_name: str, threads: int, started: float) -> tuple[float, float, float]:
    """Seconds from `started` to having the array and to the product; and a call's time at 3 s over a steady one."""
    stored = random_weight(format_name, SHAPE)
    ready = time.monotonic() - started
    weight = stored.pack()
    with pk.Engine(threads=threads) as engine:
        product = narrowmul_product(engine, [weight], random_activations(1, stored.k))
        product.sample(0)
        answered = time.monotonic() - started
        product.sample(3 - answered)
        early = product.sample(0.1)
        engine.warm_up(weight)
        product.sample(0.5)
        return ready, answered, early / product.sample(0.1)


def first_call_seconds(format_name: str, threads: int) -> float:
    stored = random_weight(format_name, SHAPE)
    with pk.Engine(threads=threads) as engine:
        return narrowmul_product(engine, [stored.pack()], random_activations(1, stored.k)).sample(0)
