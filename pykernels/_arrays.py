"""Checks NumPy arrays and shows them to Java without a copy."""

import ctypes
import functools
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pykernels._jvm import java_class

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

UINT8 = np.dtype(np.uint8)
FLOAT32 = np.dtype(np.float32)

# Dtypes go by name, because importing ml_dtypes would add 0.4 s to the start of programs that have no use for it.
# These have a codec, under this name in Java's FloatType and Format.
FLOAT_TYPES = {
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
}
ACTIVATION_TYPES = ("float32", "float16", "bfloat16")
_ACTIVATION_INPUTS = (*ACTIVATION_TYPES, "float64")

_buffer_start = ctypes.c_char.from_buffer


@functools.lru_cache
def dtype_name(dtype: DType) -> str:
    """Returns ``dtype.name``, which NumPy takes a microsecond to work out."""
    return dtype.name


def require_dtype(name: str, dtype: DType, allowed: Collection[str]) -> DType:
    """Returns ``dtype`` in native byte order, if it is one of ``allowed``."""
    if dtype_name(dtype) not in allowed:
        *others, last = allowed
        choices = f"{', '.join(others)} or {last}" if others else last
        raise TypeError(f"{name} must have dtype {choices}, not {dtype}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def dense(name: str, values: ArrayLike, allowed: Collection[str]) -> Array:
    """Returns ``values`` in C order and native byte order, copying only if they are not."""
    array = np.asarray(values)
    return np.asarray(array, require_dtype(name, array.dtype, allowed), order="C")


def activations(name: str, values: ArrayLike) -> Array:
    """Like ``dense``, for the dtypes that the kernels read; float64 is rounded to float32."""
    array = dense(name, values, _ACTIVATION_INPUTS)
    return array.astype(FLOAT32) if array.itemsize > FLOAT32.itemsize else array


def indices_below(name: str, values: ArrayLike, limit: int) -> Array:
    """Returns ``values`` as an integer array, if all of them lie in ``range(limit)``."""
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    outside = array[(array < 0) | (array >= limit)]
    if outside.size:
        raise ValueError(f"{name} must be at least 0 and less than {limit}, but one is {outside[0]}")
    return array


def address(array: Array) -> int:
    """Returns where a C-contiguous array starts."""
    # The buffer protocol is five times quicker, but serves only writable, non-empty arrays of NumPy's own dtypes.
    if array.dtype is FLOAT32 and array.size and array.flags.writeable:
        return ctypes.addressof(_buffer_start(array))  # type: ignore[arg-type, unused-ignore]
    return array.ctypes.data


@functools.cache
def bridge() -> Any:
    return java_class("dev.narrowmul.bridge.Bridge")


@functools.cache
def float_type(dtype: DType) -> Any:
    return java_class("dev.narrowmul.FloatType").valueOf(FLOAT_TYPES[dtype.name])


def segment(array: Array) -> Any:
    """Returns a Java view of a dense array's bytes. The caller keeps the array alive while Java uses the view."""
    return bridge().segment(address(array), array.nbytes)


def matrix(array: Array) -> Any:
    """Returns a Java view of a dense 2-D array. The caller keeps the array alive while Java uses the view."""
    rows, columns = array.shape
    return bridge().matrix(address(array), float_type(array.dtype), rows, columns)


def copy_from_java(source: Any, dtype: DType) -> Array:
    """Returns the contents of a Java segment as a new, flat array."""
    array = np.empty(source.byteSize() // dtype.itemsize, dtype)
    segment(array).copyFrom(source)
    return array
