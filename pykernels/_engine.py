"""The product itself."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pykernels._arrays import (
    ACTIVATION_TYPES,
    FLOAT32,
    Array,
    activations,
    address,
    bridge,
    float_type,
    matrix,
    require_dtype,
)
from pykernels._checkpoint import TensorInfo
from pykernels._formats import java_enum
from pykernels._jvm import calls_java, java_class
from pykernels._resource import Resource
from pykernels._weight import Weight

# Python sees Ctrl-C only between Java calls, so a product of more multiplications than this takes several.
_MULTIPLICATIONS_PER_CALL = 1 << 36
_FEWEST_ROWS_PER_CALL = 512


@dataclass(frozen=True)
class Plan:
    """How a call would run: its route ("gemv", "gemm" or "swap"), its threads, and why."""

    route: str
    threads: int
    reason: str


class Engine(Resource):
    """Owns a compute mode, threads and scratch memory. Many Python threads may call one engine at once.

    ``threads`` defaults to the cores that the process may use. ``compute="int8"`` rounds the activations of
    block-quantized weights to 8 bits.
    """

    @calls_java
    def __init__(self, threads: int | None = None, compute: Literal["fp32", "int8"] = "fp32") -> None:
        builder = java_class("dev.narrowmul.Engine").builder().compute(java_enum("Compute", "compute", compute))
        if threads is not None:
            builder = builder.threads(operator.index(threads))
        super().__init__(builder.build())

    @property
    @calls_java
    def threads(self) -> int:
        return int(self._java.threads())

    @property
    @calls_java
    def compute(self) -> str:
        return str(self._java.compute().name()).lower()

    @calls_java
    def linear(self, x: ArrayLike, w: Weight, bias: ArrayLike | None = None, out: Array | None = None) -> Array:
        """Like ``pykernels.linear``, on this engine."""
        return _linear(self._java, x, w, bias, out)

    @calls_java
    def linear_many(
        self,
        x: ArrayLike,
        weights: Sequence[Weight],
        biases: Sequence[ArrayLike | None] | None = None,
        outs: Sequence[Array | None] | None = None,
    ) -> list[Array]:
        """Like ``pykernels.linear_many``, on this engine."""
        return _linear_many(self._java, x, weights, biases, outs)

    @calls_java
    def explain(self, x_shape: Sequence[int], w: Weight | TensorInfo) -> Plan:
        """Like ``pykernels.explain``, on this engine."""
        return _explain(self._java, x_shape, w)

    @calls_java
    def warm_up(self, *weights: Weight) -> None:
        """Like ``pykernels.warm_up``, on this engine."""
        _warm_up(self._java, weights)

    def __repr__(self) -> str:
        return f"Engine(threads={self.threads}, compute={self.compute!r})"


@calls_java
def linear(x: ArrayLike, w: Weight, bias: ArrayLike | None = None, out: Array | None = None) -> Array:
    """Returns ``x @ w.T + bias`` for ``x`` of shape [..., k]: a new float32 [..., n] array, or ``out``.

    ``x``, ``bias`` and ``out`` may be float32, float16 or bfloat16, with any strides, and may overlap.
    """
    return _linear(_default_engine(), x, w, bias, out)


@calls_java
def linear_many(
    x: ArrayLike,
    weights: Sequence[Weight],
    biases: Sequence[ArrayLike | None] | None = None,
    outs: Sequence[Array | None] | None = None,
) -> list[Array]:
    """Returns ``linear(x, w, bias, out)`` for each of several weights, with one hand-off to the threads."""
    return _linear_many(_default_engine(), x, weights, biases, outs)


@calls_java
def explain(x_shape: Sequence[int], w: Weight | TensorInfo) -> Plan:
    """Says how ``linear`` would run on an ``x`` of this shape. A checkpoint's ``TensorInfo`` needs no packing."""
    return _explain(_default_engine(), x_shape, w)


@calls_java
def warm_up(*weights: Weight) -> None:
    """Has the JVM compile every kernel that these weights can use, so that no later call waits for it."""
    _warm_up(_default_engine(), weights)


@functools.cache
def _default_engine() -> Any:
    return java_class("dev.narrowmul.Engine").shared()


def _linear(engine: Any, x: ArrayLike, w: Weight, bias: ArrayLike | None, out: Array | None) -> Array:
    n, k = _shape_of(w)
    x = activations("x", x)
    batch = _batch_shape(x.shape, n, k)
    if bias is not None:
        bias = _checked_bias(bias, n)
    y = _dense_output(out, (*batch, n))
    m = math.prod(batch)
    if m * n * k > _MULTIPLICATIONS_PER_CALL and y is not out:  # a caller's array is never left half written
        step = max(_FEWEST_ROWS_PER_CALL, _MULTIPLICATIONS_PER_CALL // (n * k))
        x_rows, y_rows = x.reshape(m, k), y.reshape(m, n)
        for first in range(0, m, step):
            rows = slice(first, first + step)
            _multiply(engine, w, min(step, m - first), x_rows[rows], bias, y_rows[rows])
    else:
        _multiply(engine, w, m, x, bias, y)
    return _deliver(y, out)


def _multiply(engine: Any, w: Weight, m: int, x: Array, bias: Array | None, y: Array) -> None:
    x_type = float_type(x.dtype)
    bias_address, bias_type = (0, x_type) if bias is None else (address(bias), float_type(bias.dtype))
    bridge().linear(engine, w._java, m, address(x), x_type, bias_address, bias_type, address(y), float_type(y.dtype))


def _linear_many(
    engine: Any,
    x: ArrayLike,
    weights: Sequence[Weight],
    biases: Sequence[ArrayLike | None] | None,
    outs: Sequence[Array | None] | None,
) -> list[Array]:
    biases = [None] * len(weights) if biases is None else biases
    outs = [None] * len(weights) if outs is None else outs
    if not len(weights) == len(biases) == len(outs):
        raise ValueError(f"{len(weights)} weights need as many biases and outs, not {len(biases)} and {len(outs)}")
    x = activations("x", x)
    m = math.prod(x.shape[:-1])
    jobs: list[tuple[Weight, Array | None, Array]] = []  # holds every array until Java has finished with it
    for w, bias, out in zip(weights, biases, outs, strict=True):
        n, k = _shape_of(w)
        y = _dense_output(out, (*_batch_shape(x.shape, n, k), n))
        if any(np.may_share_memory(y, earlier) for *_, earlier in jobs):
            raise ValueError("outs must not overlap each other")
        jobs.append((w, None if bias is None else _checked_bias(bias, n).reshape(1, n), y))
    if jobs:
        projection = java_class("dev.narrowmul.Projection")
        projections = [
            projection(w._java, None if bias is None else matrix(bias), matrix(y.reshape(m, w.shape[0])))
            for w, bias, y in jobs
        ]
        engine.linear(matrix(x.reshape(m, x.shape[-1])), projection[:](projections))
    return [_deliver(y, out) for (*_, y), out in zip(jobs, outs, strict=True)]


def _explain(engine: Any, x_shape: Sequence[int], w: Weight | TensorInfo) -> Plan:
    sizes = tuple(map(operator.index, x_shape))
    if any(size < 0 for size in sizes):
        raise ValueError(f"x_shape must not have a negative size, but is {sizes}")
    if isinstance(w, TensorInfo):
        n, k = w.weight_shape
        weight = (java_enum("Format", "format", w.format), n, k)
        plan = engine.explain(math.prod(_batch_shape(sizes, n, k)), *weight)
    else:
        plan = engine.explain(math.prod(_batch_shape(sizes, *_shape_of(w))), w._java)
    return Plan(str(plan.route().name()).lower(), int(plan.threads()), str(plan.reason()))


def _warm_up(engine: Any, weights: Sequence[Weight]) -> None:
    for w in weights:
        _shape_of(w)
    engine.warmUp(java_class("dev.narrowmul.Weight")[:]([w._java for w in weights]))


def _shape_of(w: object) -> tuple[int, int]:
    if not isinstance(w, Weight):
        raise TypeError(f"w must be a Weight, as pykernels.pack returns, not {type(w).__name__}")
    return w._shape


def _batch_shape(x_shape: tuple[int, ...], n: int, k: int) -> tuple[int, ...]:
    if not x_shape or x_shape[-1] != k:
        raise ValueError(f"x must have shape (..., {k}) for a weight of shape {(n, k)}, not {x_shape}")
    return x_shape[:-1]


def _checked_bias(bias: ArrayLike, n: int) -> Array:
    array = activations("bias", bias)
    if array.shape != (n,):
        raise ValueError(f"bias must have shape {(n,)}, not {array.shape}")
    return array


def _dense_output(out: Array | None, shape: tuple[int, ...]) -> Array:
    """Returns the array for Java to write: ``out`` itself where its layout allows."""
    if out is None:
        return np.empty(shape, FLOAT32)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    dtype = require_dtype("out", out.dtype, ACTIVATION_TYPES)
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {out.shape}")
    flags = out.flags
    if not flags.writeable:
        raise ValueError("out is read-only")
    return out if flags.c_contiguous and out.dtype.isnative else np.empty(shape, dtype)


def _deliver(y: Array, out: Array | None) -> Array:
    if out is None or out is y:
        return y
    out[...] = y
    return out
