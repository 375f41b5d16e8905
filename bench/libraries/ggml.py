"""ggml's `mul_mat` through ctypes, in the libraries that llama-cpp-python compiles for this CPU."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from importlib.metadata import distribution
from typing import Any

import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

from bench.trial import Loaded, Request, UnsupportedError
from pykernels.cli.timing import Product


class _InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


_library = ctypes.CDLL(str(distribution("llama-cpp-python").locate_file("llama_cpp/lib/libggml-cpu.so")))


def _function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_{name}", _library))


_init = _function("init", c_void_p, _InitParams)
_free = _function("free", None, c_void_p)
_new_matrix = _function("new_tensor_2d", c_void_p, c_void_p, c_int, c_int64, c_int64)
_mul_mat = _function("mul_mat", c_void_p, c_void_p, c_void_p, c_void_p)
_new_graph = _function("new_graph_custom", c_void_p, c_void_p, c_size_t, c_bool)
_add_to_graph = _function("build_forward_expand", None, c_void_p, c_void_p)
_allocate_tensors = _function("backend_alloc_ctx_tensors_from_buft", c_void_p, c_void_p, c_void_p)
_allocate = _function("backend_alloc_buffer", c_void_p, c_void_p, c_size_t)
_buffer_base = _function("backend_buffer_get_base", c_void_p, c_void_p)
_free_buffer = _function("backend_buffer_free", None, c_void_p)
_place = _function("backend_tensor_alloc", c_int, c_void_p, c_void_p, c_void_p)
_write = _function("backend_tensor_set", None, c_void_p, c_void_p, c_size_t, c_size_t)
_read = _function("backend_tensor_get", None, c_void_p, c_void_p, c_size_t, c_size_t)
_supports = _function("backend_supports_op", c_bool, c_void_p, c_void_p)
_set_threads = _function("backend_cpu_set_n_threads", None, c_void_p, c_int)
_compute = _function("backend_graph_compute", c_int, c_void_p, c_void_p)

# ggml logs a line for each tensor that it repacks.
_ignore_log = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(lambda level, text, data: None)
_function("log_set", None, c_void_p, c_void_p)(_ignore_log, None)
_backend = _function("backend_cpu_init", c_void_p)()
_plain_buffers = _function("backend_cpu_buffer_type", c_void_p)()
# More than the header of a tensor and its places in a graph take.
_BYTES_PER_TENSOR = 2048
_GRAPH_SIZE = 64


def _repacking_buffers() -> Iterator[int]:
    """The buffer types that rearrange a weight for this CPU, in the order that llama.cpp tries them."""
    registry = _function("backend_cpu_reg", c_void_p)()
    find = _function("backend_reg_get_proc_address", c_void_p, c_void_p, c_char_p)
    extra_types = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)(find(registry, b"ggml_backend_dev_get_extra_bufts"))
    types = extra_types(_function("backend_get_device", c_void_p, c_void_p)(_backend))
    return itertools.takewhile(bool, (types[i] for i in itertools.count()))


def _context(tensors: int, cleanup: ExitStack) -> int:
    context: int = _init(_InitParams((tensors + 4) * _BYTES_PER_TENSOR, None, True))
    cleanup.callback(_free, context)
    return context


def _new_weights(request: Request, count: int, buffer_type: int) -> list[int]:
    weight, context = request.weight, _context(count, request.cleanup)
    tensors = [_new_matrix(context, GGMLQuantizationType[weight.format], weight.k, weight.n) for _ in range(count)]
    request.cleanup.callback(_free_buffer, _allocate_tensors(context, buffer_type))
    return tensors


def _can_multiply(request: Request, buffer_type: int) -> bool:
    context = _context(2, request.cleanup)
    x = _new_matrix(context, GGMLQuantizationType.F32, request.weight.k, 1)
    return bool(_supports(_backend, _mul_mat(context, _new_weights(request, 1, buffer_type)[0], x)))


def load(request: Request) -> Loaded:
    weight, nodes = request.weight, request.nodes_per_graph
    if weight.format not in GGMLQuantizationType.__members__:
        raise UnsupportedError
    candidates = [_plain_buffers] if request.mode == "plain" else _repacking_buffers()
    buffer_type = next(filter(partial(_can_multiply, request), candidates), None)
    if buffer_type is None:
        raise UnsupportedError
    copies = _new_weights(request, 1 if request.setting.cached else request.graphs * nodes, buffer_type)
    for copy in copies:
        _write(copy, weight.data.ctypes.data, 0, weight.nbytes)
    _set_threads(_backend, request.setting.threads)

    def bind(x: NDArray[np.float32]) -> Product:
        context = _context(request.graphs * (nodes + 4), request.cleanup)
        y = np.empty((len(x), weight.n), np.float32)
        x_buffer, y_buffer = (_allocate(_backend, array.nbytes) for array in (x, y))
        request.cleanup.callback(_free_buffer, x_buffer)
        request.cleanup.callback(_free_buffer, y_buffer)
        inputs = _new_matrix(context, GGMLQuantizationType.F32, weight.k, len(x))
        _place(x_buffer, inputs, _buffer_base(x_buffer))
        _write(inputs, x.ctypes.data, 0, x.nbytes)
        graphs = [_new_graph(context, _GRAPH_SIZE, False) for _ in range(request.graphs)]
        for node in range(len(graphs) * nodes):
            output = _mul_mat(context, copies[node % len(copies)], inputs)
            _place(y_buffer, output, _buffer_base(y_buffer))
            _add_to_graph(graphs[node // nodes], output)

        def result() -> NDArray[np.float32]:
            _read(output, y.ctypes.data, 0, y.nbytes)
            return y

        return Product([partial(_compute, _backend, graph) for graph in graphs], result, nodes)

    return Loaded(bind, weight.nbytes)
