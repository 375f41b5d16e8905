"""Random weights and activations for benchmarks: valid in their format, seeded, and cheap at any size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import pykernels as pk

# A large matrix repeats this many random rows. A prime, so that no tile or panel lines up with the period.
_DISTINCT_ROWS = 127


class Shape(NamedTuple):
    """The size of a weight: k inputs, n outputs."""

    k: int
    n: int

    def __str__(self) -> str:
        return f"{self.k}x{self.n}"


class GgufBlock(NamedTuple):
    """Where a block keeps its FP16 scales. Any bytes are valid everywhere else."""

    values: int
    size: int
    scale_offsets: tuple[int, ...]


class NBitsRecipe(NamedTuple):
    bits: int
    block_size: int
    float_zero_points: bool = False
    reordered: bool = False
    missing_columns: int = 0


FLOAT_TYPES: dict[str, Any] = {
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}
NBITS_RECIPES = {
    "NBITS2": NBitsRecipe(2, 128, float_zero_points=True),
    "NBITS4": NBitsRecipe(4, 32),
    "NBITS8": NBitsRecipe(8, 32),
    "NBITS4+ZP": NBitsRecipe(4, 32, float_zero_points=True),
    "NBITS4+G_IDX": NBitsRecipe(4, 32, reordered=True),
    "NBITS4+RAGGED": NBitsRecipe(4, 32, missing_columns=5),
}
GGUF_BLOCKS = {
    "Q8_0": GgufBlock(32, 34, (0,)),
    "Q4_0": GgufBlock(32, 18, (0,)),
    "Q4_1": GgufBlock(32, 20, (0, 2)),
    "Q5_0": GgufBlock(32, 22, (0,)),
    "Q5_1": GgufBlock(32, 24, (0, 2)),
    "Q2_K": GgufBlock(256, 84, (80, 82)),
    "Q3_K": GgufBlock(256, 110, (108,)),
    "Q4_K": GgufBlock(256, 144, (0, 2)),
    "Q5_K": GgufBlock(256, 176, (0, 2)),
    "Q6_K": GgufBlock(256, 210, (208,)),
    "IQ4_NL": GgufBlock(32, 18, (0,)),
    "IQ4_XS": GgufBlock(256, 136, (0,)),
    "MXFP4": GgufBlock(32, 17, ()),
}
FORMATS = (*FLOAT_TYPES, *NBITS_RECIPES, *GGUF_BLOCKS)
STANDARD_SHAPES = (Shape(2048, 2048), Shape(4096, 4096), Shape(4096, 11008), Shape(11008, 4096))
STANDARD_ROWS = (1, 4, 16, 256)


@dataclass(frozen=True)
class StoredWeight:
    """A weight as a file holds it. Each array has one row for each output."""

    format: str
    k: int
    data: NDArray[Any]
    scales: NDArray[np.float32] | None = None
    zero_points: NDArray[np.float32] | None = None
    group_index: NDArray[np.int32] | None = None

    @property
    def n(self) -> int:
        return len(self.data)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.data, self.scales, self.zero_points) if part is not None)

    def take(self, rows: NDArray[np.int64]) -> StoredWeight:
        """The weight made of these outputs."""
        return replace(
            self,
            data=self.data[rows],
            scales=None if self.scales is None else self.scales[rows],
            zero_points=None if self.zero_points is None else self.zero_points[rows],
        )

    def pack(self) -> pk.Weight:
        if self.format in GGUF_BLOCKS:
            return pk.from_gguf(self.data, self.format, shape=(self.n, self.k))
        if self.scales is None:
            return pk.pack(self.data)
        recipe = NBITS_RECIPES[self.format]
        return pk.from_nbits(
            self.data,
            self.scales,
            self.zero_points,
            k=self.k,
            bits=recipe.bits,
            block_size=recipe.block_size,
            g_idx=self.group_index,
        )


def k_multiple(format_name: str) -> int:
    """What k must be a multiple of in this format."""
    return GGUF_BLOCKS[format_name].values if format_name in GGUF_BLOCKS else 1


def check_shape(format_name: str, shape: Shape) -> None:
    if shape.k % k_multiple(format_name):
        raise ValueError(f"{format_name} needs k to be a multiple of {k_multiple(format_name)}, not {shape.k}")


def random_weight(format_name: str, shape: Shape) -> StoredWeight:
    check_shape(format_name, shape)
    rng = np.random.default_rng(shape)
    rows = min(shape.n, _DISTINCT_ROWS)
    make = _floats if format_name in FLOAT_TYPES else _nbits if format_name in NBITS_RECIPES else _gguf
    return make(rng, format_name, rows, shape.k).take(np.arange(shape.n) % rows)


def random_activations(m: int, k: int) -> NDArray[np.float32]:
    distinct = np.random.default_rng((m, k, 1)).standard_normal((min(m, 31), k), np.float32)
    return distinct[np.arange(m) % len(distinct)]


def _floats(rng: np.random.Generator, format_name: str, n: int, k: int) -> StoredWeight:
    dtype = np.dtype(FLOAT_TYPES[format_name])
    spread = 32 if dtype.itemsize == 1 else 0.05  # FP8 checkpoints scale their weights up to fill the range.
    return StoredWeight(format_name, k, (rng.standard_normal((n, k), np.float32) * spread).astype(dtype))


def _nbits(rng: np.random.Generator, format_name: str, n: int, k: int) -> StoredWeight:
    recipe = NBITS_RECIPES[format_name]
    k = max(1, k - recipe.missing_columns)
    blocks = -(-k // recipe.block_size)
    middle = (2**recipe.bits - 1) / 2
    return StoredWeight(
        format_name,
        k,
        rng.integers(0, 256, (n, blocks, recipe.block_size * recipe.bits // 8), np.uint8),
        rng.uniform(0.005, 0.02, (n, blocks)).astype(np.float32),
        rng.uniform(middle - 0.5, middle + 0.5, (n, blocks)).astype(np.float32) if recipe.float_zero_points else None,
        (rng.permutation(k) // recipe.block_size).astype(np.int32) if recipe.reordered else None,
    )


def _gguf(rng: np.random.Generator, format_name: str, n: int, k: int) -> StoredWeight:
    block = GGUF_BLOCKS[format_name]
    count = n * k // block.values
    blocks = rng.integers(0, 256, (count, block.size), np.uint8)
    for offset in block.scale_offsets:
        blocks[:, offset : offset + 2] = rng.uniform(0.001, 0.004, (count, 1)).astype("<f2").view(np.uint8)
    if format_name == "MXFP4":
        blocks[:, 0] = rng.integers(119, 123, count)  # Its scale is one byte, a power of two.
    return StoredWeight(format_name, k, blocks.reshape(n, -1))
