"""quantize, against ONNX Runtime's round-to-nearest quantizer."""

import numpy as np
import pytest
from onnx_support import run_nbits
from onnxruntime.capi import _pybind_state as onnxruntime_kernels
from support import FLOAT_DTYPES, assert_same_bits, normal, widen

import pykernels as pk

SOURCES = {
    "normal": normal((40, 300)),
    "heavy tails": np.random.default_rng(0).standard_t(2, (40, 300)).astype(np.float32),
    "positive": np.abs(normal((40, 300))) + 1,
    "tiny": normal((40, 300)) * np.float32(1e-12),
}


def values_in_onnx_runtime(codes, scales, zero_points, **options):
    arrays = {"codes": codes, "scales": scales, "zero_points": zero_points}
    return run_nbits(np.eye(options["k"], dtype=np.float32), arrays, **options).T


def round_to_nearest(source, bits, block_size, symmetric):
    n, k = source.shape
    blocks = -(-k // block_size)
    codes = np.zeros((n, blocks, block_size * bits // 8), np.uint8)
    scales, zero_points = np.zeros((n, blocks), np.float32), np.zeros((n, -(-blocks * bits // 8)), np.uint8)
    quantizer = getattr(onnxruntime_kernels, f"quantize_matmul_{bits}bits")
    quantizer(codes, source.T.copy(), scales, zero_points, block_size, n, k, symmetric)
    return values_in_onnx_runtime(
        codes, scales, None if symmetric else zero_points, k=k, bits=bits, block_size=block_size
    )


def error(values, source):
    return np.linalg.norm(values.astype(np.float64) - source) / np.linalg.norm(source.astype(np.float64))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(("bits", "block_size"), [(2, 16), (2, 128), (4, 32), (4, 256), (8, 32)])
def test_error_is_no_worse_than_onnx_runtimes(bits, block_size, symmetric, source):
    floats = SOURCES[source]
    theirs = error(round_to_nearest(floats, bits, block_size, symmetric), floats)
    assert theirs < 0.7  # or the reference is not quantizing at all
    assert error(pk.quantize(floats, bits, block_size, symmetric).to_numpy(), floats) <= theirs * (1 + 1e-5)


@pytest.mark.parametrize(
    ("bits", "options"),
    [(bits, {"symmetric": symmetric}) for bits in (2, 4, 8) for symmetric in (True, False)]
    + [(2, {"zero_point": 1.5}), (4, {"zero_point": 7.25})],
    ids=str,
)
def test_onnx_runtime_reads_the_result_as_we_do(bits, options):
    w = pk.quantize(SOURCES["normal"], bits, 32, **options)
    theirs = values_in_onnx_runtime(*w.to_nbits(), k=300, bits=bits, block_size=32)
    np.testing.assert_allclose(w.to_numpy(), theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("bits", "zero_point"), [(2, 1.5), (4, 7.5), (4, 3.25), (8, 127.5)])
def test_a_given_zero_point_is_kept_and_is_no_worse_than_plain_rounding(bits, zero_point):
    floats = SOURCES["normal"][:, :256]
    w = pk.quantize(floats, bits, 64, zero_point=zero_point)
    _, scales, zero_points = w.to_nbits()
    np.testing.assert_array_equal(zero_points, np.full((40, 4), zero_point, np.float32), strict=True)
    levels = (np.arange(2**bits) - zero_point) * np.repeat(scales, 64, axis=1)[..., None]
    np.testing.assert_allclose(np.abs(w.to_numpy() - floats), np.abs(levels - floats[..., None]).min(-1), atol=1e-5)

    blocks = floats.reshape(40, 4, 64)
    spanning = np.maximum(blocks.max(-1) / (2**bits - 1 - zero_point), -blocks.min(-1) / zero_point)[..., None]
    plain = (np.rint(blocks / spanning + zero_point) - zero_point) * spanning
    assert error(w.to_numpy(), floats) <= error(plain, blocks) * (1 + 1e-5)


@pytest.mark.parametrize("options", [{}, {"symmetric": False}, {"zero_point": 7.5}], ids=str)
@pytest.mark.parametrize("constant", [0.0, -3.0, 1e30, 3e38, 1e-40])
def test_a_constant_block_is_kept(constant, options):
    floats = np.full((2, 40), constant, np.float32)
    np.testing.assert_allclose(pk.quantize(floats, **options).to_numpy(), floats, rtol=1e-3)


@pytest.mark.parametrize("name", ["F16", "BF16"])
def test_a_narrow_source_acts_as_its_float32_values(name):
    narrow = normal((40, 100), dtype=FLOAT_DTYPES[name])
    assert_same_bits(pk.quantize(narrow).to_numpy(), pk.quantize(widen(narrow)).to_numpy())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_no_code_can_hold_is_refused(value):
    floats = normal((40, 64))
    floats[17, 33] = value
    with pytest.raises(ValueError, match=r"finite|NaN|Infinity"):
        pk.quantize(floats)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bits": 3}, "3"), ({"block_size": 24}, "24"), ({"block_size": 0}, "0"), ({"zero_point": np.nan}, "NaN")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pk.quantize(normal((4, 64)), **options)
