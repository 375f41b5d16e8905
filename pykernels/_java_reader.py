"""Reads safetensors and GGUF through the Java readers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jpype
import numpy as np

from pykernels._arrays import FLOAT32, Array, segment
from pykernels._checkpoint import TensorInfo
from pykernels._formats import java_enum
from pykernels._jvm import java_class
from pykernels._packing import Layout
from pykernels._resource import Resource
from pykernels._weight import Weight

# Types that are no weight format but have a NumPy dtype, under the names that both kinds of file give them.
_PLAIN_DTYPES = {
    "BOOL": "?",
    "F64": "<f8",
    "C64": "<c8",
    **{f"I{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"U{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
}


class JavaReader(Resource):
    def __init__(self, path: Path) -> None:
        # A URI carries any file name, whatever the JVM's locale and first working directory were.
        java_path = java_class("java.nio.file.Path").of(java_class("java.net.URI")(path.absolute().as_uri()))
        super().__init__(java_class("dev.narrowmul.io.Checkpoint").open(java_path))
        self.tensors = {info.name: info for info in map(_tensor_info, self._java.tensors().values().toArray())}
        self.matrices: Sequence[str] = [str(name) for name in self._java.matrices().toArray()]

    def metadata(self) -> dict[str, Any]:
        return {str(key): _plain(value) for key, value in self._java.metadata().items()}

    def weight(self, name: str, layout: Layout) -> Weight:
        return Weight(self._java.weight(name, java_enum("Layout", "layout", layout)))

    def expert(self, name: str, index: int) -> Weight:
        return Weight(self._java.expert(name, index))

    def array(self, name: str) -> Array:
        info = self.tensors[name]
        if info.type in _PLAIN_DTYPES:
            array = np.empty(info.shape, _PLAIN_DTYPES[info.type])
            self._java.copyBytes(name, segment(array))
        else:
            array = np.empty(info.shape, FLOAT32)
            self._java.floats(name, segment(array))
        return array


def _tensor_info(info: Any) -> TensorInfo:
    weight_format = info.format()
    return TensorInfo(
        name=str(info.name()),
        type=str(info.type()),
        format=None if weight_format is None else str(weight_format.name()),
        shape=tuple(int(size) for size in info.shape().toArray()),
        nbytes=int(info.byteSize()),
    )


def _plain(value: Any) -> Any:
    """Returns a metadata value as a Python object that owes nothing to the JVM."""
    if isinstance(value, jpype.JString):
        return str(value)
    if isinstance(value, java_class("java.lang.Boolean")):
        return bool(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, java_class("java.math.BigInteger")):
        return int(str(value))
    if isinstance(value, java_class("java.util.List")):
        return [_plain(item) for item in value.toArray()]
    return value
