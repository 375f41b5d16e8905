"""FP8 weights find their scales, under the names and in the shapes that real checkpoints use."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

import pykernels as pk

N, K = 130, 300
RNG = np.random.default_rng(8)
CODES = (RNG.standard_normal((N, K)) * 20).astype(ml_dtypes.float8_e4m3fn)
SCALE = np.array(0.3, np.float32)


def scales_of(shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).uniform(0.01, 2, shape)).astype(dtype)


def scaled(codes, scales, block):
    n, k = codes.shape
    grid = scales.astype(np.float32).reshape(-(-n // block[0]), -1)
    return codes.astype(np.float32) * grid.repeat(block[0], 0).repeat(block[1], 1)[:n, :k]


def load(folder, tensors):
    save_file(tensors, folder / "model.safetensors")
    return pk.load(folder)


@pytest.mark.parametrize(
    ("weight", "scale"),
    [
        ("q.weight", "q.weight_scale_inv"),
        ("q.weight", "q.weight_scale"),
        ("q.weight", "q.scale_weight"),
        ("q.weight", "q.qscale_weight"),
        ("q.weight", "q.scale"),
        ("q.weight._data", "q.weight._scale"),
        ("q._weight_qdata", "q._weight_scale"),
    ],
)
def test_names(tmp_path, weight, scale):
    scales = scales_of((N, 1))
    with load(tmp_path, {weight: CODES, scale: scales, "q.input_scale": SCALE}) as model:
        assert list(model) == [weight]
        assert_array_equal(model[weight].to_numpy(), scaled(CODES, scales, (1, K)))
        assert_array_equal(model.array(scale), scales)


@pytest.mark.parametrize("fp8", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("scale_type", [np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu])
@pytest.mark.parametrize(
    ("shape", "block"),
    [((), (N, K)), ((1,), (N, K)), ((N,), (1, K)), ((2, 3), (128, 128)), ((3, 5), (64, 64)), ((N, 10), (1, 32))],
)
def test_shapes(tmp_path, fp8, scale_type, shape, block):
    codes, scales = CODES.astype(fp8), scales_of(shape, scale_type)
    with load(tmp_path, {"weight": codes, "weight_scale": scales}) as model:
        assert_array_equal(model["weight"].to_numpy(), scaled(codes, scales, block))
        assert_array_equal(model.array("weight"), scaled(codes, scales, block))


def test_mxfp8_exponents_stored_as_bytes(tmp_path):
    scales = scales_of((N, 10), ml_dtypes.float8_e8m0fnu)
    with load(tmp_path, {"weight": CODES, "weight_scale": scales.view(np.uint8)}) as model:
        assert_array_equal(model["weight"].to_numpy(), scaled(CODES, scales, (1, 32)))


@pytest.mark.parametrize(("shape", "block"), [((2,), (N, K)), ((2, N), (1, K)), ((2, 2, 3), (128, 128))])
def test_each_expert_has_its_own_scales(tmp_path, shape, block):
    codes, scales = np.stack([CODES, CODES[::-1]]), scales_of(shape)
    expected = [scaled(codes[i], scales[i], block) for i in range(2)]
    with load(tmp_path, {"experts.down_proj": codes, "experts.down_proj_scale_inv": scales}) as model:
        assert list(model) == []
        assert_array_equal(model.expert("experts.down_proj", 1).to_numpy(), expected[1])
        assert_array_equal(model.array("experts.down_proj"), expected)


def test_scales_in_another_shard(tmp_path):
    save_file({"q.weight": CODES}, tmp_path / "model-00001-of-00002.safetensors")
    save_file({"q.weight_scale": SCALE}, tmp_path / "model-00002-of-00002.safetensors")
    with pk.load(tmp_path) as model:
        assert_array_equal(model["q.weight"].to_numpy(), scaled(CODES, SCALE, (N, K)))
    with (
        pk.load(tmp_path / "model-00001-of-00002.safetensors") as shard,
        pytest.raises(ValueError, match="another shard"),
    ):
        shard["q.weight"]


@pytest.mark.parametrize(
    ("beside", "cause"),
    [
        ({"q.fancy_scales": SCALE}, "no scales under a known name.*'q.fancy_scales'"),
        ({"q.input_scale": SCALE}, "no scales under a known name"),
        ({"k.weight": CODES.copy(), "k.weight_scale": SCALE}, "unlike other FP8 tensors"),
        ({"q.weight_scale": SCALE, "q.scale": SCALE.copy()}, "two sets of scales"),
        ({"q.weight_scale": scales_of((3,))}, r"of shape \[3\] do not fit"),
        ({"q.weight_scale": scales_of((2, 4))}, r"of shape \[2, 4\] do not fit"),
        ({"q.weight_scale": np.ones(1, np.int32)}, "unsupported type 'I32'"),
    ],
)
def test_a_weight_is_refused_rather_than_left_unscaled(tmp_path, beside, cause):
    with load(tmp_path, {"q.weight": CODES, **beside}) as model:
        for read in (model.__getitem__, model.array):
            with pytest.raises(ValueError, match=f"'q.weight' .*{cause}"):
                read("q.weight")


def test_a_plain_cast_loads_as_stored_and_says_so(tmp_path, capfd):
    with load(tmp_path, {"q.weight": CODES}) as model:
        assert_array_equal(model["q.weight"].to_numpy(), CODES.astype(np.float32))
        model.array("q.weight")
    assert capfd.readouterr().err.count("has no scales for its FP8 tensors") == 1
