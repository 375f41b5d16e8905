"""Bulk conversion between float32 and the narrow float types."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pykernels._arrays import FLOAT32, FLOAT_TYPES, Array, dense, float_type, require_dtype, segment
from pykernels._jvm import calls_java


@calls_java
def decode(array: ArrayLike) -> Array:
    """Returns the exact float32 values of a float16, bfloat16 or FP8 array."""
    source = dense("array", array, FLOAT_TYPES)
    floats = np.empty(source.shape, FLOAT32)
    float_type(source.dtype).decode(segment(source), segment(floats))
    return floats


@calls_java
def encode(array: ArrayLike, dtype: DTypeLike) -> Array:
    """Rounds a float32 array to ``dtype``, to nearest even, as ml_dtypes does."""
    floats = dense("array", array, ["float32"])
    target = np.empty(floats.shape, require_dtype("the result", np.dtype(dtype), FLOAT_TYPES))
    float_type(target.dtype).encode(segment(floats), segment(target))
    return target
