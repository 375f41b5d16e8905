"""MatMulNBits weights, against ONNX Runtime and float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx_support import run_nbits
from support import FLOAT_DTYPES, ROUTES, assert_product, assert_same_bits, nbits_case, normal, random_case

import pykernels as pk

BITS = [2, 4, 8]
ZERO_POINTS = [None, "packed", "float"]


def cases(block_sizes=(16, 32, 64, 128, 256, 512, 2048), scale_dtypes=(np.float32, np.float16)):
    return st.builds(
        nbits_case,
        n=st.integers(1, 100),
        k=st.integers(1, 700),
        bits=st.sampled_from(BITS),
        block_size=st.sampled_from(block_sizes),
        zero_points=st.sampled_from(ZERO_POINTS),
        scale_dtype=st.sampled_from(scale_dtypes),
        groups=st.sampled_from([None, "equal", "unequal"]),
        seed=st.integers(0, 99),
    )


@settings(max_examples=150)
@given(cases(), st.sampled_from([1, 2, 5, 35]))
def test_any_options_against_float64(case, m):
    n, k = case.values.shape
    x, bias = normal((m, k), 1), normal(n, 2)
    assert (case.weight.format, case.weight.block_size) == (f"NBITS{case.options['bits']}", case.options["block_size"])
    assert_same_bits(case.weight.to_numpy(), case.values)
    assert_product(pk.linear(x, case.weight, bias), x, case, bias)


def assert_agrees_with_onnx_runtime(case, m):
    n, k = case.values.shape
    x, bias = normal((m, k), 1), normal(n, 2)
    theirs = run_nbits(x, {**case.arrays, "bias": bias}, **case.options, accuracy_level=0)
    bound = 2e-5 * (np.abs(x) @ case.magnitude.T + np.abs(bias))  # each side may be off by half of this
    np.testing.assert_array_less(np.abs(pk.linear(x, case.weight, bias) - theirs), bound)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("bits", "zero_points", "groups"),
    # ONNX Runtime's CPU kernels refuse float zero points and g_idx at 8 bits. They ignore g_idx at 2 bits, and packed
    # zero points beside g_idx, so float64 is the only reference for those.
    [(bits, zero_points, None) for bits in BITS for zero_points in ZERO_POINTS if (bits, zero_points) != (8, "float")]
    + [(4, zero_points, groups) for zero_points in (None, "float") for groups in ("equal", "unequal")],
)
def test_every_option_against_onnx_runtime(bits, zero_points, groups, route):
    m, n = ROUTES[route]
    assert_agrees_with_onnx_runtime(nbits_case(n, 160, bits, 32, zero_points, groups=groups), m)


@given(
    st.integers(1, 40),
    st.integers(1, 100),
    st.integers(1, 600),
    st.sampled_from(BITS),
    st.sampled_from([16, 32, 64, 128, 256]),
    st.sampled_from([None, "packed"]),
)
def test_any_shape_against_onnx_runtime(m, n, k, bits, block_size, zero_points):
    assert_agrees_with_onnx_runtime(nbits_case(n, k, bits, block_size, zero_points), m)


@pytest.mark.parametrize("zero_points", ["packed", "float"])
def test_flat_scales_and_zero_points_mean_the_same(zero_points):
    case = nbits_case(40, 96, 4, 32, zero_points)
    flat = case.repack(lambda array: array.reshape(40, -1) if array.ndim == 3 else array.ravel())
    assert_same_bits(flat.to_numpy(), case.values)


def test_bfloat16_scales_and_zero_points_are_exact():
    case = nbits_case(40, 96, 4, 32, "float", FLOAT_DTYPES["BF16"])
    assert_same_bits(case.weight.to_numpy(), case.values)


def test_g_idx_may_be_padded_to_whole_blocks_and_of_any_integer_dtype():
    case = nbits_case(40, 70, 4, 32, groups="equal")
    padded = np.pad(case.arrays["g_idx"].astype(np.int64), (0, 26))
    w = pk.from_nbits(**{**case.arrays, "g_idx": padded}, **case.options)
    assert_same_bits(w.to_numpy(), case.values)
    np.testing.assert_array_equal(w.g_idx, case.arrays["g_idx"])


@given(cases(), st.sampled_from(ZERO_POINTS), st.sampled_from([np.float32, np.float16]), st.sampled_from([1, 35]))
def test_with_scales_equals_a_fresh_weight(engines, case, zero_points, scale_dtype, m):
    n, k = case.values.shape
    other = nbits_case(n, **case.options, zero_points=zero_points, scale_dtype=scale_dtype, seed=100).arrays
    changed = {"scales": other["scales"], "zero_points": other.get("zero_points")}
    fresh = pk.from_nbits(**{**case.arrays, **changed}, **case.options)
    rescaled, x = case.weight.with_scales(**changed), normal((m, k))
    assert_same_bits(case.weight.to_numpy(), case.values)
    case.weight.close()
    assert_same_bits(rescaled.to_numpy(), fresh.to_numpy())
    for engine in engines.values():
        assert_same_bits(engine.linear(x, rescaled), engine.linear(x, fresh))


@given(cases())
def test_to_nbits_round_trips(case):
    codes, scales, zero_points = case.weight.to_nbits()
    again = pk.from_nbits(codes, scales, zero_points, **case.options, g_idx=case.weight.g_idx)
    assert_same_bits(again.to_numpy(), case.values)
    assert_same_bits(scales, case.arrays["scales"])
    whole_blocks = case.options["k"] // case.options["block_size"]  # padding need not survive
    np.testing.assert_array_equal(codes[:, :whole_blocks], case.arrays["codes"][:, :whole_blocks], strict=True)
    given_zero_points = case.arrays.get("zero_points")
    np.testing.assert_array_equal(zero_points, given_zero_points, strict=True)


@pytest.mark.parametrize("zero_points", ZERO_POINTS)
@pytest.mark.parametrize("scale_dtype", [np.float32, np.float16])
@pytest.mark.parametrize("bits", BITS)
def test_a_weight_keeps_its_stored_size(bits, scale_dtype, zero_points):
    case = nbits_case(513, 512, bits, 32, zero_points, scale_dtype)
    assert case.weight.nbytes <= 1.06 * sum(array.nbytes for array in case.arrays.values())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"codes": np.zeros((6, 3, 8), np.uint8)}, ValueError, r"codes .*\(6, 3, 16\).* not \(6, 3, 8\)"),
        ({"codes": np.zeros(288, np.uint8)}, ValueError, r"codes .* not \(288,\)"),
        ({"scales": np.zeros((3, 6), np.float32)}, ValueError, r"scales .*\(6, 3\) or \(18,\).* not \(3, 6\)"),
        ({"zero_points": np.zeros(9, np.uint8)}, ValueError, r"packed zero_points .*\(6, 2\) or \(12,\).* not \(9,\)"),
        ({"zero_points": np.zeros((6, 2), np.float32)}, ValueError, r"float zero_points .*\(6, 3\).* not \(6, 2\)"),
        ({"g_idx": np.zeros(95, np.int32)}, ValueError, r"g_idx .*\(96,\).* not \(95,\)"),
        ({"g_idx": np.full(96, 3)}, ValueError, "less than 3, but one is 3"),
        ({"g_idx": np.full(96, -1)}, ValueError, "one is -1"),
        ({"g_idx": np.full(96, 2**32)}, ValueError, "one is 4294967296"),
        ({"k": 97}, ValueError, r"\(6, 4, 16\).*k=97"),
        ({"k": -1}, ValueError, "negative"),
        ({"bits": 3}, ValueError, "2, 4 or 8"),
        ({"block_size": 8}, ValueError, "power of two from 16"),
        ({"block_size": 48}, ValueError, "power of two from 16"),
        ({"k": 96.0}, TypeError, "integer"),
        ({"codes": np.zeros((6, 3, 16), np.int8)}, TypeError, "codes must have dtype uint8"),
        ({"scales": np.zeros((6, 3))}, TypeError, "scales .* not float64"),
        ({"zero_points": np.zeros((6, 3), np.int32)}, TypeError, "zero_points .* not int32"),
        ({"g_idx": np.zeros(96)}, TypeError, "integers"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(change, error, message):
    case = nbits_case(6, 96, 4, 32)
    with pytest.raises(error, match=message):
        pk.from_nbits(**{**case.arrays, **case.options, **change})


def test_other_formats_have_no_nbits_parts():
    w = random_case("Q4_0", 4, 32).weight
    with pytest.raises(ValueError, match=r"to_nbits .* Q4_0"):
        w.to_nbits()
    with pytest.raises(ValueError, match=r"with_scales .* Q4_0"):
        w.with_scales(np.ones((4, 1), np.float32))


@pytest.mark.parametrize("n", [2, 64])
@pytest.mark.parametrize("limit", [0x5800, 0x5840, 0x8000], ids=["under 128", "just past 128", "every half"])
def test_half_scales_keep_their_bits(limit, n):
    """Scales that are all under 128 are stored in another form."""
    magnitudes = np.arange(limit, dtype=np.uint16)
    scales = np.concatenate([magnitudes, magnitudes | 0x8000]).view(np.float16).reshape(n, -1)
    ones = np.full((*scales.shape, 8), 0x99, np.uint8)
    w = pk.from_nbits(ones, scales, k=16 * scales.shape[1], bits=4, block_size=16)
    assert np.array_equal(w.to_nbits()[1].view(np.uint16), scales.view(np.uint16))
    np.testing.assert_array_equal(w.to_numpy()[:, ::16], scales.astype(np.float32))
