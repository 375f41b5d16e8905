"""Jlama's pure-Java kernels, with float32 activations or with its own rounding of them."""

from __future__ import annotations

from functools import cache
from typing import Any

import jpype
import numpy as np
from numpy.typing import NDArray

import pykernels as pk
from bench.java import PEER_JARS, harness_class
from bench.trial import Loaded, Request, UnsupportedError
from pykernels.cli.timing import Product
from pykernels.cli.weights import StoredWeight

_ROUNDING = {"BF16": "BF16", "Q4_0": "I8"}
_QUIET_SECONDS = 0.5
_QUIET_COMPILER_MILLISECONDS = 25
_MOST_WARM_UP_ROUNDS = 20


@cache
def _start(threads: int) -> None:
    flags = (
        "--enable-preview",
        "--sun-misc-unsafe-memory-access=allow",
        "-Djdk.incubator.vector.VECTOR_ACCESS_OOB_CHECK=0",  # As its own launcher sets.
        "-XX:MaxDirectMemorySize=16g",
        "-XX:-UsePerfData",
    )
    jpype.startJVM(pk.jvm_path(), *pk.jvm_args(), *flags, classpath=[PEER_JARS / "*"])
    _class("util.PhysicalCoreExecutor").overrideThreadCount(threads)


def _class(name: str) -> Any:
    return jpype.JClass(f"com.github.tjake.jlama.{name}")


def _memory(tensor: Any) -> NDArray[np.uint8]:
    return np.asarray(memoryview(tensor.getMemorySegment().asByteBuffer())).view(np.uint8)


def _tensor(values: NDArray[Any]) -> Any:
    kind = "FloatBufferTensor" if values.dtype == np.float32 else "BFloat16BufferTensor"
    tensor = _class(f"tensor.{kind}")(_class("tensor.TensorShape").of(*values.shape))
    _memory(tensor)[:] = values.view(np.uint8).ravel()
    return tensor


def _weight(weight: StoredWeight) -> Any:
    if weight.format != "Q4_0":
        return _tensor(weight.data)
    # Its Q4 has the codes of Q4_0, and keeps the scales apart in float32.
    blocks = weight.data.reshape(weight.n, -1, 18)
    scales = _tensor(blocks[..., :2].copy().view("<f2")[..., 0].astype(np.float32))
    codes = _class("util.UnsafeDirectByteBuffer").allocateAlignedByteBuffer(weight.n * weight.k // 2, 64)
    tensor = _class("tensor.Q4ByteBufferTensor")(
        "w", codes, scales, _class("tensor.TensorShape").of(weight.n, weight.k), False
    )
    _memory(tensor)[:] = blocks[..., 2:].ravel()
    return tensor


def _warm_up(product: Product) -> None:
    """Runs until the JIT compiler has gone quiet. Jlama has no call for this, and its kernels depend on m."""
    compiler = jpype.JClass("java.lang.management.ManagementFactory").getCompilationMXBean()
    for _ in range(_MOST_WARM_UP_ROUNDS):
        before = compiler.getTotalCompilationTime()
        product.sample(_QUIET_SECONDS)
        if compiler.getTotalCompilationTime() - before < _QUIET_COMPILER_MILLISECONDS:
            return


def load(request: Request) -> Loaded:
    weight = request.weight
    rounding = _ROUNDING.get(weight.format) if request.mode == "rounded" else "F32"
    if rounding is None or weight.format not in ("F32", *_ROUNDING):
        raise UnsupportedError
    _start(request.setting.threads)
    copies = [_weight(weight) for _ in range(request.copies)]

    def bind(x: NDArray[np.float32]) -> Product:
        inputs, y = _tensor(x), _tensor(np.zeros((len(x), weight.n), np.float32))
        steps = [harness_class("Jlama", PEER_JARS).linear(inputs, rounding, copy, y).run for copy in copies]
        product = Product(steps, lambda: _memory(y).view(np.float32).reshape(len(x), -1))
        _warm_up(product)
        return product

    return Loaded(bind, weight.nbytes)
