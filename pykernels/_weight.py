"""A packed weight."""

from typing import Any

import jpype
import numpy as np
from numpy.typing import ArrayLike

from pykernels import _arrays
from pykernels._arrays import FLOAT32, Array
from pykernels._jvm import calls_java
from pykernels._nbits import BITS_OF_FORMAT, Geometry, java_zero_points
from pykernels._resource import Resource


class Weight(Resource):
    """An immutable [n, k] matrix, packed once and shared freely by threads and engines.

    Get one from ``pack``, ``quantize``, ``from_nbits``, ``from_gguf`` or ``load``. Its memory is freed by ``close``,
    or when its last reference goes.
    """

    def __init__(self, java: Any, g_idx: Array | None = None) -> None:
        super().__init__(java)
        self._shape = (int(java.n()), int(java.k()))
        self._format = str(java.format().name())
        self._nbytes = int(java.byteSize())
        self._block_size = int(java.blockSize())
        self._g_idx = g_idx

    @property
    def shape(self) -> tuple[int, int]:
        """(n, k): outputs, then inputs, whatever layout the weight came in."""
        return self._shape

    @property
    def format(self) -> str:
        """The format's name, such as "BF16", "NBITS4" or "Q4_K"."""
        return self._format

    @property
    def nbytes(self) -> int:
        """The size in memory, scales included."""
        return self._nbytes

    @property
    def block_size(self) -> int:
        """How many values along k share a scale; 0 if there are no scales."""
        return self._block_size

    @property
    def g_idx(self) -> Array | None:
        """The group index that ``from_nbits`` was given, which the arrays of ``to_nbits`` still need."""
        return self._g_idx

    @property
    @calls_java
    def closed(self) -> bool:
        return bool(self._java.isClosed())

    @calls_java
    def to_numpy(self) -> Array:
        """Returns the exact values, as a float32 [n, k] array."""
        floats = np.empty(self._shape, FLOAT32)
        self._java.toFloats(_arrays.segment(floats))
        return floats

    @calls_java
    def rows(self, indices: ArrayLike) -> Array:
        """Returns the rows at ``indices``, as float32 of shape ``indices.shape + (k,)``: an embedding look-up."""
        n, k = self._shape
        wanted = _arrays.indices_below("indices", indices, n).astype(np.int64)
        floats = np.empty((*wanted.shape, k), FLOAT32)
        self._java.rows(jpype.JLong[:](wanted.ravel()), _arrays.segment(floats))
        return floats

    @calls_java
    def with_scales(self, scales: ArrayLike, zero_points: ArrayLike | None = None) -> "Weight":
        """Returns a weight that shares these codes, with the scales and zero points that ``from_nbits`` takes."""
        geometry = self._geometry("with_scales")
        scale_array, zero_array = geometry.scales(scales), geometry.zero_points(zero_points)
        return Weight(self._java.withScales(_arrays.matrix(scale_array), java_zero_points(zero_array)), self._g_idx)

    @calls_java
    def to_nbits(self) -> tuple[Array, Array, Array | None]:
        """Returns the codes, scales and zero points (None if absent), as ONNX Runtime's MatMulNBits takes them."""
        return self._geometry("to_nbits").from_java(self._java.toNBits())

    def __repr__(self) -> str:
        return f"Weight(shape={self._shape}, format={self._format!r}, nbytes={self._nbytes})"

    def _geometry(self, method: str) -> Geometry:
        if self._format not in BITS_OF_FORMAT:
            raise ValueError(f"{method} needs a weight from from_nbits or quantize, but this one is {self._format}")
        return Geometry(*self._shape, BITS_OF_FORMAT[self._format], self._block_size)
