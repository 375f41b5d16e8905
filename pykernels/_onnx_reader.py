"""Finds the weights of an ONNX model's MatMulNBits, MatMul and Gemm nodes, through the onnx package."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pykernels._arrays import FLOAT_TYPES, Array
from pykernels._checkpoint import TensorInfo
from pykernels._codecs import decode
from pykernels._nbits import BITS_OF_FORMAT
from pykernels._packing import Layout, from_nbits, pack
from pykernels._weight import Weight

try:
    import onnx
    from google.protobuf.message import DecodeError
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("reading .onnx needs the onnx package: pip install 'narrowmul[onnx]'") from missing

_NBITS_FORMATS = {bits: name for name, bits in BITS_OF_FORMAT.items()}
_LFS_POINTER = b"version https://git-lfs"
_PROTOBUF_LIMIT = 1 << 31


@dataclasses.dataclass(frozen=True)
class _Use:
    """How a node reads a stored tensor. ``nbits`` holds the attributes of MatMulNBits, and is None for floats."""

    inputs: tuple[str, ...]
    layout: Layout = "nk"
    nbits: dict[str, int] | None = None


class OnnxReader:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        model = self._parse()
        self._metadata = {entry.key: entry.value for entry in model.metadata_props}
        self._stored: dict[str, onnx.TensorProto] = {}
        self._uses: dict[str, _Use] = {}
        self.tensors: dict[str, TensorInfo] = {}
        self._add_graph(model.graph, {"": ""})
        self.matrices: Sequence[str] = [name for name in self._uses if self.tensors[name].format is not None]

    def metadata(self) -> dict[str, Any]:
        return self._metadata

    def weight(self, name: str, layout: Layout) -> Weight:
        use = self._uses.get(name, _Use((name,)))
        arrays = [self._read(source) if source else None for source in use.inputs]
        try:
            if use.nbits is None:
                return pack(np.asarray(arrays[0]), layout)
            if layout != "nk":
                raise ValueError(f"a MatMulNBits weight has layout 'nk', not {layout!r}")
            return _pack_nbits(arrays, use.nbits)
        except (TypeError, ValueError) as error:
            raise self._error(f"tensor {name!r}: {error}") from None

    def expert(self, name: str, index: int) -> Weight:
        info = self.tensors[name]
        if info.format is None or len(info.shape) != 3 or not 0 <= index < info.shape[0]:
            raise self._error(f"tensor {name!r}, of type {info.type} and shape {info.shape}, has no expert {index}")
        return pack(self._read(name)[index], info.layout)

    def array(self, name: str) -> Array:
        use = self._uses.get(name, _Use((name,)))
        if use.nbits is not None:
            return self.weight(name, "nk").to_numpy()
        stored = self._read(use.inputs[0])
        return decode(stored) if stored.dtype.name in FLOAT_TYPES else np.array(stored)

    def close(self) -> None:
        self._stored = {}

    def _parse(self) -> onnx.ModelProto:
        with self._path.open("rb") as file:
            if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise self._error("this is a Git LFS pointer, not the model: fetch it with git lfs pull")
        if self._path.stat().st_size >= _PROTOBUF_LIMIT:
            raise self._error("this is not an ONNX model, which is smaller than 2 GiB without its external data")
        try:
            model = onnx.load_model(self._path, format="protobuf", load_external_data=False)
        except DecodeError:
            raise self._error("this is not an ONNX model, or it is truncated") from None
        if not model.HasField("graph"):
            raise self._error("this is not an ONNX model: it has no graph")
        return model

    def _describe(self, name: str, tensor: onnx.TensorProto) -> TensorInfo:
        if tensor.data_type not in onnx.helper.get_all_tensor_dtypes() or any(size < 0 for size in tensor.dims):
            return TensorInfo(name, f"type {tensor.data_type}", None, tuple(tensor.dims), 0)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        type_name = onnx.TensorProto.DataType.Name(tensor.data_type)
        # NumPy gives a whole byte to each value of the types that ONNX packs two or four to a byte.
        bits = next(
            (bits for bits in (2, 4) if type_name.removeprefix("U").startswith((f"INT{bits}", f"FLOAT{bits}E"))), 0
        )
        nbytes = -(-math.prod(tensor.dims) * (bits or 8 * dtype.itemsize) // 8)
        return TensorInfo(name, type_name, FLOAT_TYPES.get(dtype.name), tuple(tensor.dims), nbytes)

    def _add_graph(self, graph: onnx.GraphProto, outer_scope: dict[str, str]) -> None:
        """A scope maps the constants that a graph can see to our names for them, since sibling graphs may share one."""
        scope = dict(outer_scope)
        for local_name, tensor in _constants(graph):
            name = local_name
            while self._stored.setdefault(name, tensor) is not tensor and self._stored[name] != tensor:
                name = f"{name}:{graph.name}"
            scope[local_name] = name
            self.tensors.setdefault(name, self._describe(name, tensor))
        for node in graph.node:
            self._add_weight(node, scope)
            for attribute in node.attribute:  # such as the branches of a merged decoder
                for nested in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                    self._add_graph(nested, scope)

    def _add_weight(self, node: onnx.NodeProto, scope: dict[str, str]) -> None:
        use = _use_of(node)
        if use is None or not all(source in scope for source in use.inputs):
            return  # not a product, or its weight is computed at run time
        use = dataclasses.replace(use, inputs=tuple(scope[source] for source in use.inputs))
        name = use.inputs[0]
        if self._uses.get(name, use) != use:  # another node reads the same tensor differently
            name = f"{name}:{''.join(node.output)}"
        stored = [self._describe(name, self._stored[source]) for source in use.inputs if source]
        if use.nbits is not None:
            shape = (use.nbits.get("N", 0), use.nbits.get("K", 0))
            weight_format = _NBITS_FORMATS.get(use.nbits.get("bits", 4))
            info = TensorInfo(name, "MatMulNBits", weight_format, shape, sum(part.nbytes for part in stored))
        else:
            info = dataclasses.replace(stored[0], layout=use.layout)
        self.tensors[name] = info
        if len(info.shape) == 2:
            self._uses[name] = use

    def _read(self, name: str) -> Array:
        """Returns a stored tensor in its own dtype; external data is mapped, not copied."""
        tensor = self._stored.get(name)
        if tensor is None:
            raise self._error("the checkpoint is closed")
        try:
            if not onnx.external_data_helper.uses_external_data(tensor):
                return onnx.numpy_helper.to_array(tensor)
            info = self._describe(name, tensor)
            data = self._external_bytes(tensor, info.nbytes)
            if info.format is not None or tensor.data_type == onnx.TensorProto.UINT8:
                return data.view(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).reshape(info.shape)
            inline = onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes())
            return onnx.numpy_helper.to_array(inline)
        except (KeyError, TypeError, ValueError) as error:
            raise self._error(f"tensor {name!r} cannot be read: {error}") from None

    def _external_bytes(self, tensor: onnx.TensorProto, nbytes: int) -> Array:
        # onnx's own loader copies the data, and refuses the symbolic links of a Hugging Face cache.
        where = onnx.external_data_helper.ExternalDataInfo(tensor)
        file = (self._path.parent / where.location).resolve()
        if not any(map(file.is_relative_to, (self._path.parent.resolve(), self._path.resolve().parent))):
            raise ValueError(f"its data file {where.location!r} lies outside the model's folder")
        if not file.is_file():
            raise ValueError(f"its data file {where.location!r} is missing")
        if where.length not in (None, nbytes):
            raise ValueError(f"its shape needs {nbytes} bytes, but its data has {where.length}")
        offset = where.offset or 0
        if offset + nbytes > file.stat().st_size:
            raise ValueError(f"its data file {where.location!r} is truncated")
        return np.memmap(file, np.uint8, "r", offset, nbytes) if nbytes else np.empty(0, np.uint8)

    def _error(self, cause: str) -> ValueError:
        return ValueError(f"{self._path}: {cause}")


def _constants(graph: onnx.GraphProto) -> Iterator[tuple[str, onnx.TensorProto]]:
    for tensor in graph.initializer:
        yield tensor.name, tensor
    for node in graph.node:
        if node.op_type == "Constant" and node.output:
            yield from ((node.output[0], attribute.t) for attribute in node.attribute if attribute.name == "value")


def _use_of(node: onnx.NodeProto) -> _Use | None:
    if len(node.input) < 2 or not node.input[1]:
        return None
    attributes = {attribute.name: attribute.i for attribute in node.attribute}
    if (node.domain, node.op_type) == ("com.microsoft", "MatMulNBits"):
        attributes.pop("accuracy_level", None)  # a wish about activations: the engine decides that
        inputs = (*node.input, "", "", "")[1:5]  # B, scales, zero_points and g_idx
        return _Use(inputs, nbits=attributes)
    if node.domain in ("", "ai.onnx") and node.op_type in ("MatMul", "Gemm"):
        return _Use((node.input[1],), "nk" if attributes.get("transB") else "kn")
    return None


def _pack_nbits(arrays: list[Array | None], attributes: dict[str, int]) -> Weight:
    codes, scales, zero_points, g_idx = arrays
    if codes is None or scales is None or not {"N", "K", "block_size"} <= attributes.keys():
        raise ValueError("MatMulNBits needs the inputs B and scales, and the attributes N, K and block_size")
    if attributes.get("weight_prepacked"):
        raise ValueError("its codes are prepacked for a GPU (weight_prepacked), which is not supported")
    if codes.size == 0:  # the operator's way to omit a projection, which then gives zeros
        raise ValueError("its codes are empty: the model omits this projection")
    if codes.shape[:1] != (attributes["N"],):
        raise ValueError(f"N is {attributes['N']}, but its codes have shape {codes.shape}")
    k, bits, block_size = attributes["K"], attributes.get("bits", 4), attributes["block_size"]
    return from_nbits(codes, scales, zero_points, k=k, bits=bits, block_size=block_size, g_idx=g_idx)
