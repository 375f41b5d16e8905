"""load on .onnx files that the onnx package wrote, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_support import graph_of, model_of, nbits_node, run
from support import FLOAT_DTYPES, assert_same_bits, nbits_case, normal, widen

import pykernels as pk


def save(model, folder, external=False):
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=external, location="model.data", size_threshold=0)
    return folder / "model.onnx"


def matmul_model(dtype=np.float32):
    return model_of([helper.make_node("MatMul", ["x", "w"], ["y"])], {"w": normal((64, 40), dtype=dtype)})


@pytest.mark.parametrize("external", [False, True])
def test_every_kind_of_node_gives_what_onnx_runtime_gives(tmp_path, external):
    case = nbits_case(40, 64, 4, 32, "float", groups="equal")
    stored = {"matmul": normal((64, 33)), "gemm": normal((64, 5), 1), "gemm_t": normal((34, 64), 2), **case.arrays}
    model = model_of(
        [
            helper.make_node("MatMul", ["x", "matmul"], ["a"]),
            helper.make_node("Gemm", ["x", "gemm"], ["b"]),
            helper.make_node("Gemm", ["x", "gemm_t"], ["c"], transB=1),
            nbits_node(case.arrays, **case.options),
        ],
        stored,
    )
    x = normal((3, 64), 3)
    expected = run(model, x)
    with pk.load(save(model, tmp_path, external)) as checkpoint:
        assert list(checkpoint) == ["matmul", "gemm", "gemm_t", "codes"]
        weights = list(checkpoint.values())
        for name, w in checkpoint.items():
            info = checkpoint.tensors[name]
            assert (info.weight_shape, info.format) == (w.shape, w.format)
            assert pk.explain(x.shape, info).route == pk.explain(x.shape, w).route
        assert_same_bits(checkpoint.array("codes"), case.values)
        assert_same_bits(checkpoint.array("matmul"), stored["matmul"])
        np.testing.assert_array_equal(checkpoint.array("g_idx"), stored["g_idx"], strict=True)
    for w, theirs in zip(weights, expected, strict=True):
        np.testing.assert_allclose(pk.linear(x, w), theirs, atol=1e-4)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("name", FLOAT_DTYPES)
def test_narrow_matrices_stay_narrow(tmp_path, name, external):
    w = pk.load(save(matmul_model(FLOAT_DTYPES[name]), tmp_path, external))["w"]
    assert w.format == name
    assert_same_bits(w.to_numpy(), widen(normal((64, 40), dtype=FLOAT_DTYPES[name])).T)


def test_nested_graphs_constant_nodes_and_a_tensor_that_is_read_two_ways(tmp_path):
    inner, outer, constant = normal((8, 3)), normal((8, 8), 1), normal((8, 2), 2)
    branch = graph_of([helper.make_node("MatMul", ["x", "inner"], ["a"])], {"inner": inner}, inputs=())
    other_branch = graph_of([helper.make_node("MatMul", ["x", "outer"], ["b"])], {}, inputs=())
    nodes = [
        helper.make_node("Gemm", ["x", "outer"], ["c"], transB=1),
        helper.make_node("Constant", [], ["constant"], value=numpy_helper.from_array(constant)),
        helper.make_node("MatMul", ["x", "constant"], ["d"]),
        helper.make_node("MatMul", ["c", "d"], ["no_weight"]),
        helper.make_node("If", ["x"], ["e"], then_branch=branch, else_branch=other_branch),
    ]
    checkpoint = pk.load(save(model_of(nodes, {"outer": outer}), tmp_path))
    expected = {"outer": outer, "outer:b": outer.T, "inner": inner.T, "constant": constant.T}
    assert checkpoint.keys() == expected.keys()
    for name, values in expected.items():
        assert_same_bits(checkpoint[name].to_numpy(), values)


def test_sibling_graphs_may_give_one_name_to_different_tensors(tmp_path):
    branches = {
        name: graph_of([helper.make_node("MatMul", ["x", "w"], ["a"])], {"w": normal((8, 3), seed)}, (), name)
        for seed, name in enumerate(["else_branch", "then_branch"])
    }
    checkpoint = pk.load(save(model_of([helper.make_node("If", ["x"], ["y"], **branches)], {}), tmp_path))
    assert list(checkpoint) == ["w", "w:then_branch"]
    for seed, w in enumerate(checkpoint.values()):
        assert_same_bits(w.to_numpy(), normal((8, 3), seed).T)


def test_it_is_a_lazy_mapping_with_other_tensors_and_metadata(tmp_path):
    model, stack = matmul_model(), normal((2, 3, 8))
    model.graph.initializer.extend(
        [numpy_helper.from_array(normal(5), "norm"), numpy_helper.from_array(stack, "stack")]
    )
    helper.set_model_props(model, {"licence": "none"})
    with pk.load(save(model, tmp_path)) as checkpoint:
        assert len(checkpoint) == 1 and "w" in checkpoint and "norm" not in checkpoint
        assert checkpoint.get("norm") is None and checkpoint.metadata == {"licence": "none"}
        assert checkpoint.tensors["norm"] == pk.TensorInfo("norm", "FLOAT", "F32", (5,), 20)
        assert_same_bits(checkpoint.array("norm"), normal(5))
        assert_same_bits(checkpoint.expert("stack", 1).to_numpy(), stack[1])
        assert checkpoint.weight("w", "nk").shape == (64, 40)
        assert checkpoint["w"] is checkpoint["w"]
        checkpoint["w"].close()
        assert not checkpoint["w"].closed
        java = checkpoint["w"]._java
        with pytest.raises(KeyError, match="no tensor named 'missing'"):
            checkpoint["missing"]
    assert java.isClosed()
    with pytest.raises(ValueError, match="closed"):
        checkpoint["w"]


def test_symbolic_links_as_in_a_hugging_face_cache(tmp_path):
    save(matmul_model(), tmp_path / "blobs", external=True)
    (tmp_path / "snapshot").mkdir()
    for name, blob in [("model.onnx", "1f"), ("model.data", "2e")]:
        (tmp_path / "snapshot" / name).symlink_to((tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob))
    assert_same_bits(pk.load(tmp_path / "snapshot" / "model.onnx")["w"].to_numpy(), normal((64, 40)).T)


@pytest.mark.parametrize("fault", ["missing", "truncated", "outside", "linked outside"])
def test_bad_external_data_is_named(tmp_path, fault):
    path = save(matmul_model(), tmp_path / "model", external=True)
    data = path.with_name("model.data")
    elsewhere = data.rename(tmp_path / "elsewhere")
    if fault == "truncated":
        data.write_bytes(elsewhere.read_bytes()[:-1])
    elif fault == "linked outside":
        data.symlink_to(elsewhere)
    elif fault == "outside":
        model = onnx.load(path, load_external_data=False)
        next(
            entry for entry in model.graph.initializer[0].external_data if entry.key == "location"
        ).value = "../elsewhere"
        path.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=rf"model\.onnx: tensor 'w'.*{fault.split()[-1]}"):
        pk.load(path)["w"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no graph"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (matmul_model().SerializeToString()[:500], "truncated"),
    ],
    ids=["empty", "pointer", "truncated"],
)
def test_a_file_that_is_no_model_is_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.onnx: .*{message}"):
        pk.load(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"weight_prepacked": 1}, "prepacked"), ({"bits": 3}, "unsupported type"), ({"k": 128}, r"\(40, 4, 16\)")],
)
def test_an_unsupported_node_fails_alone(tmp_path, change, message):
    case = nbits_case(40, 64, 4, 32)
    nodes = [nbits_node(case.arrays, **{**case.options, **change}), helper.make_node("MatMul", ["x", "w"], ["z"])]
    checkpoint = pk.load(save(model_of(nodes, {**case.arrays, "w": normal((64, 3))}), tmp_path))
    assert checkpoint["w"].shape == (3, 64)
    with pytest.raises(ValueError, match=rf"'codes'.*{message}"):
        checkpoint["codes"]


def test_damaged_files_give_a_result_or_an_error_that_names_them(tmp_path):
    case, rng = nbits_case(2, 16, 4, 16, "packed"), np.random.default_rng(0)
    nodes = [nbits_node(case.arrays, **case.options), helper.make_node("Gemm", ["x", "w"], ["z"], transB=1)]
    intact = np.frombuffer(model_of(nodes, {**case.arrays, "w": normal((2, 2))}).SerializeToString(), np.uint8)
    refused = 0
    for _ in range(400):
        damaged = intact.copy()
        damaged[rng.integers(0, len(intact), 2)] = rng.integers(0, 256, 2)
        damaged.tofile(tmp_path / "model.onnx")
        try:
            with pk.load(tmp_path / "model.onnx") as checkpoint:
                list(checkpoint.values())
                list(map(checkpoint.array, checkpoint.tensors))
        except ValueError as error:
            assert "model.onnx" in str(error)
            refused += 1
    assert 0 < refused < 400
