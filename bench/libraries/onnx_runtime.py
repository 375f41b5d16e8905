"""ONNX Runtime's MatMulNBits, at accuracy level 0 or 4, or with its look-up tables."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from bench.trial import Loaded, Request, UnsupportedError
from pykernels.cli.timing import Product
from pykernels.cli.weights import NBITS_RECIPES


@cache
def _share_threads_and_memory(threads: int) -> None:
    """Each group of copies is a session. With a pool and an arena each, they would fight for cores and cache."""
    ort.set_global_thread_pool_sizes(threads, 1)
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({}))


def _model(request: Request) -> bytes:
    weight, recipe = request.weight, NBITS_RECIPES[request.weight.format]
    nodes, initializers = [], []
    for node in range(request.nodes_per_graph):
        copy = 0 if request.setting.cached else node
        # Copies in one session must differ, or it may pack them once and read them from cache.
        rolled = weight.take(np.roll(np.arange(weight.n), copy))
        parts = {
            "codes": rolled.data,
            "scales": rolled.scales,
            "zeros": rolled.zero_points,
            "groups": rolled.group_index,
        }
        if copy == node:
            initializers += [numpy_helper.from_array(a, f"{name}{copy}") for name, a in parts.items() if a is not None]
        nodes.append(
            helper.make_node(
                "MatMulNBits",
                ["x", *("" if array is None else f"{name}{copy}" for name, array in parts.items())],
                [f"y{node}"],
                domain="com.microsoft",
                K=weight.k,
                N=weight.n,
                bits=recipe.bits,
                block_size=recipe.block_size,
                accuracy_level=4 if request.mode == "4" else 0,
            )
        )
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["m", weight.k])
    outputs = [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, ["m", weight.n]) for node in nodes]
    graph = helper.make_graph(nodes, "products", [x], outputs, initializers)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())


def load(request: Request) -> Loaded:
    recipe = NBITS_RECIPES.get(request.weight.format)
    if recipe is None or (request.mode == "lut" and recipe.bits != 2):
        raise UnsupportedError
    _share_threads_and_memory(request.setting.threads)
    options = ort.SessionOptions()
    options.use_per_session_threads = False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # It would merge equal nodes.
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("mlas.use_lut_gemm", str(int(request.mode == "lut")))
    model = _model(request)
    sessions = [ort.InferenceSession(model, options, ["CPUExecutionProvider"]) for _ in range(request.graphs)]

    def bind(x: NDArray[np.float32]) -> Product:
        # Values that own their memory, since a binding would not keep a NumPy array alive.
        inputs, checked, ignored = (
            ort.OrtValue.ortvalue_from_shape_and_type([len(x), columns], np.float32)
            for columns in (request.weight.k, request.weight.n, request.weight.n)
        )
        inputs.update_inplace(x)
        steps = []
        for session in sessions:
            binding = session.io_binding()
            binding.bind_ortvalue_input("x", inputs)
            for node in range(request.nodes_per_graph):
                binding.bind_ortvalue_output(f"y{node}", ignored if node else checked)
            steps.append(partial(session.run_with_iobinding, binding))
        return Product(steps, checked.numpy, request.nodes_per_graph)

    return Loaded(bind, request.weight.nbytes)
