"""Makes weights from arrays. Each function copies what it needs, so its arguments may change afterwards."""

import operator
from typing import Any, Literal, TypeAlias

import jpype
import numpy as np
from numpy.typing import ArrayLike

from pykernels import _arrays
from pykernels._arrays import FLOAT_TYPES, Array
from pykernels._formats import java_enum
from pykernels._jvm import calls_java, java_class
from pykernels._nbits import Geometry, java_zero_points
from pykernels._weight import Weight

Layout: TypeAlias = Literal["nk", "kn"]

_FP8_BLOCK = (128, 128)


@calls_java
def pack(
    array: ArrayLike,
    layout: Layout = "nk",
    *,
    scales: ArrayLike | None = None,
    block_shape: tuple[int, int] | None = None,
) -> Weight:
    """Packs a float32, float16, bfloat16 or FP8 matrix, stored as [n, k] or, with ``layout="kn"``, as [k, n].

    An FP8 matrix may have ``scales``: one number, one for each of the n outputs, or a 2-D grid with one for each
    block of ``block_shape`` (128 x 128 by default). A grid and its blocks are oriented as ``array`` is.
    """
    values = _two_dimensional(np.asarray(array))
    transposed = java_enum("Layout", "layout", layout).name() == "KN"
    n, k = values.shape[::-1] if transposed else values.shape
    # The transpose of a Fortran-ordered array is dense, so the other layout reads it without a copy.
    flip = values.flags.f_contiguous and not values.flags.c_contiguous
    stored = _arrays.dense("array", values.T if flip else values, FLOAT_TYPES)
    stored_layout = java_enum("Layout", "layout", "kn" if transposed != flip else "nk")

    if scales is None:
        if block_shape is not None:
            raise ValueError("block_shape needs scales")
        return Weight(_java_weight().pack(_arrays.matrix(stored), stored_layout))
    grid, block = _scale_grid(scales, block_shape, n, k, transposed)
    return Weight(_java_weight().pack(_arrays.matrix(stored), stored_layout, _arrays.matrix(grid), *block))


@calls_java
def quantize(
    array: ArrayLike, bits: int = 4, block_size: int = 32, symmetric: bool = True, zero_point: float | None = None
) -> Weight:
    """Rounds an [n, k] float matrix to MatMulNBits blocks.

    The zero point is 2^(bits-1) if ``symmetric``, chosen for each block if not, and ``zero_point`` if that is given.
    """
    values = _two_dimensional(_arrays.activations("array", array))
    bits, block_size = operator.index(bits), operator.index(block_size)
    quantization = java_class("dev.narrowmul.Quantization")
    if zero_point is not None:
        how = quantization.atZeroPoint(bits, block_size, float(zero_point))
    elif symmetric:
        how = quantization.symmetric(bits, block_size)
    else:
        how = quantization.asymmetric(bits, block_size)
    return Weight(_java_weight().quantize(_arrays.matrix(values), how))


@calls_java
def from_nbits(
    codes: ArrayLike,
    scales: ArrayLike,
    zero_points: ArrayLike | None = None,
    *,
    k: int,
    bits: int = 4,
    block_size: int = 32,
    g_idx: ArrayLike | None = None,
) -> Weight:
    """Packs the inputs of ONNX Runtime's MatMulNBits operator: ``w = (code - zero_point) * scale``.

    ``codes`` is uint8 [n, blocks, block_size * bits / 8] and ``scales`` is [n, blocks] or flat. ``zero_points`` is
    absent (2^(bits-1)), packed uint8, or float. ``g_idx`` gives the block of each of the k inputs.
    """
    codes = np.asarray(codes)
    if codes.ndim < 2:
        raise ValueError(f"codes must have shape (n, blocks, bytes of a block), not {codes.shape}")
    geometry = Geometry(len(codes), operator.index(k), operator.index(bits), operator.index(block_size))
    code_array = geometry.codes(codes)
    scale_array = geometry.scales(scales)
    zero_array = geometry.zero_points(zero_points)
    groups = geometry.group_index(g_idx)
    parts = java_class("dev.narrowmul.NBits")(
        geometry.n,
        geometry.k,
        geometry.bits,
        geometry.block_size,
        _arrays.segment(code_array),
        _arrays.matrix(scale_array),
        java_zero_points(zero_array),
        None if groups is None else jpype.JInt[:](groups),
    )
    return Weight(_java_weight().fromNBits(parts), groups)


@calls_java
def from_gguf(raw: ArrayLike, format: str, shape: tuple[int, int]) -> Weight:
    """Packs the stored bytes of an [n, k] GGUF tensor, whose ``format`` is a name such as "Q4_K"."""
    stored = _arrays.dense("raw", raw, ["uint8"])
    n, k = _pair("shape", shape)
    return Weight(_java_weight().fromGguf(_arrays.segment(stored), java_enum("Format", "format", format), n, k))


def _java_weight() -> Any:
    return java_class("dev.narrowmul.Weight")


def _two_dimensional(array: Array) -> Array:
    if array.ndim != 2:
        raise ValueError(f"array must have two dimensions, not shape {array.shape}")
    return array


def _pair(name: str, sizes: tuple[int, int]) -> tuple[int, int]:
    if len(sizes) != 2:
        raise ValueError(f"{name} must have two sizes, not {sizes}")
    return operator.index(sizes[0]), operator.index(sizes[1])


def _scale_grid(
    scales: ArrayLike, block_shape: tuple[int, int] | None, n: int, k: int, transposed: bool
) -> tuple[Array, tuple[int, int]]:
    """Returns the scales as a dense grid over [n, k], and the rows and columns that each one covers."""
    grid = _arrays.activations("scales", scales)
    if transposed:
        grid = np.asarray(grid.T, order="C")
    if block_shape is None:
        if grid.size == 1:
            return grid.reshape(1, 1), (max(n, 1), max(k, 1))
        if grid.shape in ((n,), (n, 1)):
            return grid.reshape(n, 1), (1, max(k, 1))
    if grid.ndim != 2:
        raise ValueError(f"scales must be one number, {n} (one for each output) or a 2-D grid, not {np.shape(scales)}")
    rows, columns = _pair("block_shape", block_shape or _FP8_BLOCK)
    return grid, (columns, rows) if transposed else (rows, columns)
