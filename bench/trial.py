"""What is timed: a contender, a weight and a number of rows. And what comes of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pykernels.cli.timing import FLOAT32_TOLERANCE, Product, copies_to_rotate
from pykernels.cli.weights import Shape, StoredWeight

Width = Literal["full", "avx2", "scalar"]

# Rounding to int8 gives errors of up to 0.1. A product that is simply wrong gives 1 or more.
_ROUNDED_TOLERANCE = 0.25
_GRAPH_BYTES = 8 << 20
_MOST_NODES = 16


class UnsupportedError(Exception):
    """The library has no kernel for this weight."""


@dataclass(frozen=True)
class Contender:
    """A library in one of its modes. `library` names a module in `bench.libraries`."""

    title: str
    library: str
    mode: str = ""
    width: Width = "full"

    @property
    def is_ours(self) -> bool:
        return self.library == "narrowmul"

    @property
    def runs_on_jvm(self) -> bool:
        return self.library in ("narrowmul", "jlama")

    def __str__(self) -> str:
        return self.title if self.width == "full" else f"{self.title} ({self.width})"


OURS = Contender("Narrowmul", "narrowmul", "fp32")
OURS_INT8 = Contender("Narrowmul int8", "narrowmul", "int8")
GGML = Contender("ggml", "ggml", "plain")
GGML_REPACKED = Contender("ggml repacked", "ggml", "repacked")
ORT_FLOAT = Contender("ORT level 0", "onnx_runtime", "0")
ORT_INT8 = Contender("ORT level 4", "onnx_runtime", "4")
ORT_LUT = Contender("ORT LUT", "onnx_runtime", "lut")
PYTORCH = Contender("PyTorch", "pytorch")
NUMPY = Contender("NumPy", "numpy_blas")
JLAMA = Contender("Jlama", "jlama", "float")
JLAMA_ROUNDED = Contender("Jlama, rounding", "jlama", "rounded")


class Tensor(NamedTuple):
    """A real matrix in a safetensors file."""

    path: str
    name: str


@dataclass(frozen=True)
class Setting:
    threads: int
    # One copy of the weight, which stays in cache if it fits. Otherwise copies take turns, and come from DRAM.
    cached: bool = False
    # Loop inside the JVM, or inside the peer's graph, so that no time goes to Python.
    looped: bool = False
    tensor: Tensor | None = None


@dataclass(frozen=True)
class Request:
    """What a library's `load` is given. Whatever it puts on `cleanup` runs when the weight is dropped."""

    weight: StoredWeight
    mode: str
    setting: Setting
    rotation_bytes: int
    cleanup: ExitStack

    @property
    def copies(self) -> int:
        return copies_to_rotate(self.weight.nbytes, self.rotation_bytes)

    @property
    def nodes_per_graph(self) -> int:
        """A graph of several small products hides the cost of running a graph, as a real model's does."""
        if self.setting.cached and not self.setting.looped:
            return 1
        return min(_MOST_NODES, math.ceil(_GRAPH_BYTES / self.weight.nbytes))

    @property
    def graphs(self) -> int:
        return math.ceil(self.copies / self.nodes_per_graph)


class Loaded(NamedTuple):
    """What a library's `load` returns: a way to make a product from activations, and the size of one copy."""

    bind: Callable[[NDArray[np.float32]], Product]
    nbytes: int


@dataclass(frozen=True)
class Entry:
    """A contender with a weight in some format."""

    contender: Contender
    format: str

    @property
    def activations(self) -> Literal["float32", "16-bit", "int8"]:
        """The coarsest type that the contender may round activations to."""
        if self.format == "F32" or self.contender.mode in (OURS.mode, ORT_FLOAT.mode, JLAMA.mode):
            return "float32"
        return "16-bit" if self.format in ("F16", "BF16") else "int8"

    @property
    def tolerance(self) -> float:
        return FLOAT32_TOLERANCE if self.activations == "float32" else _ROUNDED_TOLERANCE

    def __str__(self) -> str:
        return f"{self.contender} {self.format}"


@dataclass(frozen=True)
class Trial:
    entry: Entry
    shape: Shape
    m: int
    setting: Setting

    @property
    def weight_key(self) -> tuple[Any, ...]:
        """Trials with equal keys share a loaded weight."""
        return (self.entry, self.shape, self.setting)

    @property
    def flops(self) -> int:
        return 2 * self.m * self.shape.k * self.shape.n

    def __str__(self) -> str:
        return f"{self.entry} {self.shape} m={self.m}"


@dataclass(frozen=True)
class Measurement:
    trial: Trial
    seconds: float
    error: float
    weight_bytes: int

    def as_dict(self) -> dict[str, Any]:
        trial, setting = self.trial, self.trial.setting
        return {
            "contender": str(trial.entry.contender),
            "format": trial.entry.format,
            "k": trial.shape.k,
            "n": trial.shape.n,
            "m": trial.m,
            "threads": setting.threads,
            "cached": setting.cached,
            "looped": setting.looped,
            "seconds": self.seconds,
            "error": self.error,
            "weight_bytes": self.weight_bytes,
        }
