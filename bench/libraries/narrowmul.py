"""Narrowmul, through its Python API or in a loop on its Java API."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jpype
import numpy as np
from numpy.typing import NDArray

import pykernels as pk
from bench.java import harness_class
from bench.trial import Loaded, Request, Width
from pykernels._jvm import java_class
from pykernels.cli.timing import Product, Stopwatch, narrowmul_product, warm_up


def start_jvm(width: Width) -> None:
    if width == "avx2":
        jpype.startJVM(pk.jvm_path(), *pk.jvm_args(), "-XX:UseAVX=2", "-XX:-UsePerfData")
    elif width == "scalar":
        warnings.simplefilter("ignore", RuntimeWarning)
        flags = (flag for flag in pk.jvm_args() if "jdk.incubator.vector" not in flag)
        jpype.startJVM(pk.jvm_path(), *flags, "-XX:-UsePerfData")


def load(request: Request) -> Loaded:
    engine = _engine(request.setting.threads, request.mode)
    copies = [request.cleanup.enter_context(request.weight.pack()) for _ in range(request.copies)]
    turns = itertools.cycle(copies)
    groups = [list(itertools.islice(turns, request.nodes_per_graph)) for _ in range(request.graphs)]

    def bind(x: NDArray[np.float32]) -> Product:
        product = _java_product(engine, groups, x) if request.setting.looped else narrowmul_product(engine, copies, x)
        warm_up(product, engine, request.weight.format, request.weight.n, len(x))
        return product

    return Loaded(bind, copies[0].nbytes)


def bytes_allocated_per_call(weight: pk.Weight, x: NDArray[np.float32], calls: int = 1000) -> float:
    (loop,), _ = _java_loops(_engine(1, "fp32"), [[weight] * calls], x)
    Stopwatch([loop.run]).sample(0.5)
    return min(int(_loops().allocatedBy(loop)) for _ in range(3)) / calls


def half_decoders(halves: NDArray[np.float16], repeats: int) -> dict[str, tuple[Callable[[], None], Any]]:
    """For each decoder, a loop and the array that it fills."""
    source, loops = jpype.JShort[:](halves.view(np.int16)), {}
    for decoder in java_class("dev.narrowmul.HalfDecoder").values():
        floats = jpype.JFloat[len(halves)]
        loops[str(decoder.name())] = (_loops().decode(decoder, source, floats, repeats).run, floats)
    return loops


@cache
def _engine(threads: int, compute: Literal["fp32", "int8"]) -> pk.Engine:
    return pk.Engine(threads, compute)


def _loops() -> Any:
    java_class("dev.narrowmul.Engine")  # Starts the JVM.
    return harness_class("Loops", Path(pk.__file__).parent / "jars")


def _java_loops(engine: pk.Engine, groups: Sequence[list[pk.Weight]], x: NDArray[np.float32]) -> tuple[list[Any], Any]:
    inputs, y = jpype.JFloat[:](x.ravel()), jpype.JFloat[len(x) * groups[0][0].shape[0]]
    weights = java_class("dev.narrowmul.Weight")[:]
    return [_loops().linear(engine._java, inputs, weights([w._java for w in group]), y) for group in groups], y


def _java_product(engine: pk.Engine, groups: Sequence[list[pk.Weight]], x: NDArray[np.float32]) -> Product:
    loops, y = _java_loops(engine, groups, x)
    return Product([loop.run for loop in loops], lambda: np.array(y).reshape(len(x), -1), len(groups[0]))
