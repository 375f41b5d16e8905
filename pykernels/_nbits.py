"""The array shapes of ONNX Runtime's MatMulNBits operator, to and from Java's NBits record."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pykernels import _arrays
from pykernels._arrays import ACTIVATION_TYPES, FLOAT_TYPES, UINT8, Array
from pykernels._codecs import decode
from pykernels._jvm import java_class

BITS_OF_FORMAT = {"NBITS2": 2, "NBITS4": 4, "NBITS8": 8}


@dataclass(frozen=True)
class Geometry:
    """Checks each array of a MatMulNBits weight against the shape that these four numbers give it."""

    n: int
    k: int
    bits: int
    block_size: int

    def __post_init__(self) -> None:
        if self.bits not in BITS_OF_FORMAT.values():
            raise ValueError(f"bits must be 2, 4 or 8, not {self.bits}")
        if self.block_size < 16 or self.block_size.bit_count() != 1:
            raise ValueError(f"block_size must be a power of two from 16, not {self.block_size}")
        if self.k < 0:
            raise ValueError(f"k must not be negative, but is {self.k}")

    @property
    def blocks(self) -> int:
        return -(-self.k // self.block_size)

    def codes(self, values: ArrayLike) -> Array:
        array = _arrays.dense("codes", values, ["uint8"])
        block_bytes = self.block_size * self.bits // 8
        return self._shaped("codes", array, (self.n, self.blocks, block_bytes), (self.n, self.blocks * block_bytes))

    def scales(self, values: ArrayLike) -> Array:
        return self._per_block("scales", _arrays.dense("scales", values, ACTIVATION_TYPES))

    def zero_points(self, values: ArrayLike | None) -> Array | None:
        if values is None:
            return None
        array = _arrays.dense("zero_points", values, ("uint8", *ACTIVATION_TYPES))
        if array.dtype != UINT8:
            return self._per_block("float zero_points", array)
        row_bytes = -(-self.blocks * self.bits // 8)
        return self._shaped("packed zero_points", array, (self.n, row_bytes), (self.n * row_bytes,))

    def group_index(self, values: ArrayLike | None) -> Array | None:
        if values is None:
            return None
        array = np.asarray(values)
        if array.shape == (self.blocks * self.block_size,):  # the operator allows padding to whole blocks
            array = array[: self.k]
        groups = _arrays.indices_below("g_idx", self._shaped("g_idx", array, (self.k,)), self.blocks).astype(np.int32)
        groups.flags.writeable = False
        return groups

    def from_java(self, parts: Any) -> tuple[Array, Array, Array | None]:
        """Copies the codes, scales and zero points out of an NBits record."""
        codes = _arrays.copy_from_java(parts.codes(), UINT8)
        zero_points = parts.zeroPoints()
        if isinstance(zero_points, java_class("dev.narrowmul.ZeroPoints$Packed")):
            zero_points = _arrays.copy_from_java(zero_points.bytes(), UINT8)
        elif zero_points is not None:
            zero_points = _floats_from_java(zero_points.values())
        return (
            self.codes(codes.reshape(self.n, self.blocks * self.block_size * self.bits // 8)),
            self.scales(_floats_from_java(parts.scales())),
            self.zero_points(zero_points),
        )

    def _per_block(self, name: str, array: Array) -> Array:
        shape = (self.n, self.blocks)
        array = self._shaped(name, array, shape, (math.prod(shape),))
        return decode(array) if array.dtype.name == "bfloat16" else array

    def _shaped(self, name: str, array: Array, *shapes: tuple[int, ...]) -> Array:
        """Returns the array in the first of the shapes, if it has any of them."""
        if array.shape not in shapes:
            raise ValueError(
                f"{name} must have shape {' or '.join(map(str, shapes))} for n={self.n}, k={self.k}, "
                f"bits={self.bits} and block_size={self.block_size}, not {array.shape}"
            )
        return array.reshape(shapes[0])


def java_zero_points(array: Array | None) -> Any:
    """Returns a Java view of checked zero points. The caller keeps the array alive while Java uses the view."""
    if array is None:
        return None
    if array.dtype == UINT8:
        return java_class("dev.narrowmul.ZeroPoints$Packed")(_arrays.segment(array))
    return java_class("dev.narrowmul.ZeroPoints$Floats")(_arrays.matrix(array))


def _floats_from_java(matrix: Any) -> Array:
    dtype = next(np.dtype(name) for name, java_name in FLOAT_TYPES.items() if java_name == matrix.type().name())
    return _arrays.copy_from_java(matrix.data(), dtype)
