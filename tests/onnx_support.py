"""Builds small ONNX models, and runs them in ONNX Runtime."""

import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def graph_of(nodes, initializers, inputs=("x",), name="test"):
    """Every node's output is an output of the graph."""
    return helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, None) for input_name in inputs],
        [helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None) for node in nodes],
        [numpy_helper.from_array(array, tensor_name) for tensor_name, array in initializers.items()],
    )


def model_of(nodes, initializers):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph_of(nodes, initializers), opset_imports=opsets, ir_version=10)


def nbits_node(arrays, k, bits, block_size, output="y", **attributes):
    """``arrays`` holds the operator's inputs under the names that from_nbits gives them, and perhaps a bias."""
    inputs = [name if name in arrays else "" for name in ("codes", "scales", "zero_points", "g_idx", "bias")]
    while not inputs[-1]:
        inputs.pop()
    sizes = {"N": len(arrays["codes"]), "K": k, "bits": bits, "block_size": block_size}
    return helper.make_node("MatMulNBits", ["x", *inputs], [output], domain="com.microsoft", **sizes, **attributes)


def run(model: onnx.ModelProto, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": x})


def run_nbits(x, arrays, **options):
    arrays = {name: array for name, array in arrays.items() if array is not None}
    return run(model_of([nbits_node(arrays, **options)], arrays), x)[0]
