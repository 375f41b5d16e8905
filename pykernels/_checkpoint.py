"""An open model file, whatever its kind."""

import operator
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Protocol, Self

from pykernels._arrays import Array
from pykernels._jvm import calls_java
from pykernels._packing import Layout
from pykernels._weight import Weight


@dataclass(frozen=True)
class TensorInfo:
    """A tensor as its file stores it. ``format`` is None where no weight format reads its ``type``."""

    name: str
    type: str
    format: str | None
    shape: tuple[int, ...]
    nbytes: int
    layout: Layout = "nk"

    @property
    def weight_shape(self) -> tuple[int, int]:
        """(n, k) of the weight that this matrix, or each expert of this stack, packs into."""
        if self.format is None or len(self.shape) not in (2, 3):
            raise ValueError(f"{self.name!r} is no weight: it has type {self.type} and shape {self.shape}")
        rows, columns = self.shape[-2:]
        return (rows, columns) if self.layout == "nk" else (columns, rows)


class Reader(Protocol):
    """What a kind of file provides. Every name that it is given is one of its ``tensors``."""

    tensors: dict[str, TensorInfo]
    matrices: Sequence[str]

    def metadata(self) -> dict[str, Any]: ...
    def weight(self, name: str, layout: Layout) -> Weight: ...
    def expert(self, name: str, index: int) -> Weight: ...
    def array(self, name: str) -> Array: ...
    def close(self) -> None: ...


class Checkpoint(Mapping[str, Weight]):
    """A model's matrices by name, each packed on first use. Weights and arrays stay valid after ``close``."""

    def __init__(self, path: str, reader: Reader) -> None:
        self._path = path
        self._reader = reader
        self._closed = False
        self._packed: dict[str, Weight | None] = dict.fromkeys(reader.matrices)
        self._packing = threading.Lock()
        self._metadata: Mapping[str, Any] | None = None

    @property
    def tensors(self) -> Mapping[str, TensorInfo]:
        """Every tensor, matrix or not, in file order."""
        return MappingProxyType(self._reader.tensors)

    @property
    @calls_java
    def metadata(self) -> Mapping[str, Any]:
        """The file's own keys and values."""
        if self._metadata is None:
            self._metadata = MappingProxyType(self._reader.metadata())
        return self._metadata

    @calls_java
    def __getitem__(self, name: str) -> Weight:
        info = self._tensor(name)
        if name not in self._packed:
            if info.format is None and len(info.shape) == 2:
                raise ValueError(f"{self._path}: tensor {name!r} has the unsupported type {info.type}")
            raise KeyError(f"{name!r}, of shape {info.shape}, is not a weight matrix: read it with array() or expert()")
        with self._packing:
            weight = self._packed[name]
            if weight is None or weight.closed:
                weight = self._packed[name] = self._reader.weight(name, info.layout)
            return weight

    @calls_java
    def weight(self, name: str, layout: Layout | None = None) -> Weight:
        """Packs a matrix anew and keeps no reference to it. ``layout`` overrides the way that it is read."""
        info = self._tensor(name)
        return self._reader.weight(name, layout or info.layout)

    @calls_java
    def expert(self, name: str, index: int) -> Weight:
        """Packs one matrix of a stacked [experts, n, k] tensor, and keeps no reference to it."""
        self._tensor(name)
        return self._reader.expert(name, operator.index(index))

    @calls_java
    def array(self, name: str) -> Array:
        """Returns any tensor as a new array: float32 if it has a weight format, and in its own dtype if not."""
        self._tensor(name)
        return self._reader.array(name)

    def close(self) -> None:
        """Releases the file, and each weight that has no other reference."""
        self._closed = True
        self._packed = dict.fromkeys(self._packed)
        self._reader.close()

    def __contains__(self, name: object) -> bool:
        return name in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)

    # Mapping's comparison would pack every matrix.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Checkpoint({self._path!r}, {len(self)} matrices)"

    def _tensor(self, name: str) -> TensorInfo:
        if self._closed:
            raise ValueError(f"{self._path}: the checkpoint is closed")
        if name not in self._reader.tensors:
            raise KeyError(f"{self._path} has no tensor named {name!r}")
        return self._reader.tensors[name]
