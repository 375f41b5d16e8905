"""Kinds of input that have broken other libraries, in every format and route."""

import dataclasses

import numpy as np
import pytest
from support import (
    BLOCK_FORMATS,
    FLOAT_DTYPES,
    FLOAT_FORMATS,
    FORMATS,
    GGUF_BLOCK_FORMATS,
    GGUF_BLOCKS,
    KINDS,
    NBITS_FORMATS,
    ROUTES,
    all_patterns,
    assert_product,
    assert_same_bits,
    fit_k,
    float_case,
    gguf_case,
    misaligned,
    normal,
    pack_bits,
    python_output,
    random_blocks,
    random_case,
    routed,
    widen,
)

import pykernels as pk

each_route = pytest.mark.parametrize("route", ROUTES)
each_kind = pytest.mark.parametrize("kind", KINDS)
each_mode = pytest.mark.parametrize("compute", ["fp32", "int8"])
NARROW_FLOATS = [name for name in FLOAT_FORMATS if name != "F32"]


@pytest.mark.parametrize("route", ["gemv", "gemm"])
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_pattern_times_one(name, route):
    patterns = all_patterns(FLOAT_DTYPES[name])
    w, x = pk.pack(patterns[:, None]), np.ones((ROUTES[route][0], 1), np.float32)
    assert_same_bits(w.to_numpy().ravel(), widen(patterns))
    np.testing.assert_array_equal(pk.linear(x, w), np.tile(widen(patterns), (len(x), 1)))


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_pattern_times_one_in_a_thin_weight(name):
    patterns = all_patterns(FLOAT_DTYPES[name])
    finite = np.isfinite(widen(patterns))
    for stored in np.resize(patterns[finite], (-(-finite.sum() // 1024), 16, 64)):
        np.testing.assert_array_equal(pk.linear(np.eye(64, dtype=np.float32), pk.pack(stored)), widen(stored).T)
    for stored in np.resize(patterns[~finite], (-(-(~finite).sum() // 31), 31, 1)):  # alone, as 0 * inf is NaN
        np.testing.assert_array_equal(pk.linear(np.ones(1, np.float32), pk.pack(stored)), widen(stored).ravel())


def test_every_pattern_before_and_after_compilation():
    python_output("""
        import ml_dtypes
        for dtype in (np.float16, ml_dtypes.bfloat16):
            stored = np.zeros((65536, 4), dtype)
            stored[:, 1] = np.arange(65536, dtype=np.uint16).view(dtype)
            w, x, expected = pk.pack(stored), np.ones(4, np.float32), stored[:, 1].astype(np.float32)
            np.testing.assert_array_equal(pk.linear(x, w), expected)
            pk.warm_up(w)
            np.testing.assert_array_equal(pk.linear(x, w), expected)
    """)


@each_route
def test_e4m3_has_its_largest_value_where_others_have_infinity(route):
    m, n = ROUTES[route]
    stored = np.resize(np.array([0x7E, 0x7F, 0xFF], np.uint8), (n, 1)).view(FLOAT_DTYPES["F8_E4M3"])
    y = pk.linear(np.ones((m, 1), np.float32), pk.pack(stored))
    np.testing.assert_array_equal(y, np.tile(np.resize([448, np.nan, np.nan], n), (m, 1)))


@each_route
@each_mode
def test_q8_0_with_the_smallest_scale(engines, compute, route):
    m, n = ROUTES[route]
    w = pk.from_gguf(np.tile(np.array([1, 0] + [127] * 32, np.uint8), n), "Q8_0", (n, 32))
    np.testing.assert_array_equal(w.to_numpy(), np.full((n, 32), 127 * 2.0**-24))
    y = engines[compute].linear(np.full((m, 32), 127, np.float32), w)
    np.testing.assert_array_equal(y, np.full((m, n), 32 * 127 * 127 * 2.0**-24))


@each_route
@pytest.mark.parametrize("name", [name for name in BLOCK_FORMATS if name != "MXFP4"])
def test_subnormal_fp16_scales_are_not_flushed(name, route):
    x, case = routed(route, name, 256)
    if name in NBITS_FORMATS:
        scales = case.arrays["scales"]
        tiny = (np.arange(scales.size, dtype=np.uint16) + 1).view(np.float16).reshape(scales.shape)
        ratio = np.repeat(widen(tiny).astype(np.float64) / scales, 32, axis=1)
        w = case.weight.with_scales(tiny)
        case = dataclasses.replace(case, values=case.values * ratio, magnitude=case.magnitude * np.abs(ratio))
    else:
        blocks = case.arrays["raw"]
        for offset in GGUF_BLOCKS[name][0]:
            blocks[..., offset + 1] &= 0x83  # clears the exponent
        case = gguf_case(name, blocks)
        w = case.weight
        assert_same_bits(w.to_numpy(), case.values)
    assert_product(pk.linear(x, w), x, case)


@each_route
@pytest.mark.parametrize("scale_byte", [0, 1, 254, 255])
def test_mxfp4_with_extreme_scales(scale_byte, route):
    m, n = ROUTES[route]
    blocks = random_blocks("MXFP4", n, 64)
    blocks[..., 0] = scale_byte
    assert_same_bits((case := gguf_case("MXFP4", blocks)).weight.to_numpy(), case.values)
    # Codes of the smallest magnitude are finite at every scale, and these activations keep the sums normal.
    blocks[..., 1:] &= 0x99
    case = gguf_case("MXFP4", blocks)
    case.magnitude = np.full((n, 64), 12 * 2.0 ** (scale_byte - 128))
    x = normal((m, 64)) * np.float32(2.0**60 if scale_byte < 2 else 2.0**-60)
    assert_product(pk.linear(x, case.weight), x, case)


@each_route
@each_kind
@each_mode
def test_large_equal_activations(engines, compute, kind, route):
    x, case = routed(route, kind, 512)
    x[:] = 3000
    assert_product(engines[compute].linear(x, case.weight), x, case)


def zero_then_ones(name, n):
    """A weight whose rows are a zero and 31 ones."""
    if name in FLOAT_FORMATS:
        stored = np.ones((n, 32), FLOAT_DTYPES[name])
        stored[:, 0] = 0
        return pk.pack(stored)
    bits = int(name.removeprefix("NBITS"))
    codes = np.full((n, 1, 32), 2 ** (bits - 1) + 1)
    codes[..., 0] -= 1
    return pk.from_nbits(pack_bits(codes, bits), np.ones((n, 1), np.float32), k=32, bits=bits)


@each_route
@pytest.mark.parametrize("name", FLOAT_FORMATS + NBITS_FORMATS)
def test_small_terms_survive_an_outlier_whose_weight_is_zero(name, route):
    m, n = ROUTES[route]
    x = np.ones((m, 32), np.float32)
    x[:, 0] = 1000
    np.testing.assert_array_equal(pk.linear(x, zero_then_ones(name, n)), np.full((m, n), 31))


@each_route
@pytest.mark.parametrize("name", GGUF_BLOCK_FORMATS)
def test_small_terms_survive_an_outlier_in_their_block(name, route):
    x, case = routed(route, name, 32)
    x[:] = 1
    x[:, 0] = 1000
    assert_product(pk.linear(x, case.weight), x, case)


@pytest.mark.parametrize("n", [5, 70])
@each_kind
@each_mode
def test_a_row_has_the_same_bits_in_any_batch(engines, compute, kind, n):
    w, linear = random_case(kind, n, fit_k(kind, 601)).weight, engines[compute].linear
    x, bias = normal((67, w.shape[1]), 1), normal(n, 2)
    batch = linear(x, w, bias)
    for rows in (slice(0, 1), slice(66, 67), slice(5, 7), slice(9, 12), slice(20, 27), slice(30, 63)):
        assert_same_bits(linear(x[rows], w, bias), batch[rows])


def test_varied_zero_points_have_the_same_bits_on_narrower_vectors():
    program = """
        import hashlib
        from support import nbits_case, normal
        digest = hashlib.sha256()
        for bits in (2, 4, 8):
            for zero_points in ("packed", "float"):
                for n in (5, 70):
                    w = nbits_case(n, 200, bits, 32, zero_points).weight
                    for m in (1, 2):
                        digest.update(pk.linear(normal((m, 200)), w))
        print(digest.hexdigest())
    """
    assert python_output(program, jvm_flags="-XX:+IgnoreUnrecognizedVMOptions -XX:UseAVX=2") == python_output(program)


@each_route
@each_kind
@each_mode
def test_zero_activations_give_the_bias(engines, compute, kind, route):
    x, case = routed(route, kind, 96)
    bias = normal(len(case.values))
    assert_same_bits(engines[compute].linear(np.zeros_like(x), case.weight, bias), np.tile(bias, (len(x), 1)))


@each_route
@each_kind
@pytest.mark.parametrize("blocks", [1, 3])
def test_only_the_last_block_is_non_zero(blocks, kind, route):
    block = fit_k(kind, 32)
    x, case = routed(route, kind, blocks * block)
    x[:, :-block] = 0
    assert_product(pk.linear(x, case.weight), x, case)


@each_route
@pytest.mark.parametrize("name", NBITS_FORMATS)
def test_each_scale_meets_its_own_block(name, route):
    (m, n), bits = ROUTES[route], int(name.removeprefix("NBITS"))
    scales = np.arange(1, 2 * n + 1, dtype=np.float32).reshape(n, 2)
    w = pk.from_nbits(pack_bits(np.full((n, 2, 32), 2 ** (bits - 1) + 1), bits), scales, k=64, bits=bits)
    x = np.tile(np.repeat(np.float32([1, 256]), 32), (m, 1))
    np.testing.assert_array_equal(pk.linear(x, w), np.tile(32 * (scales[:, 0] + 256 * scales[:, 1]), (m, 1)))


@each_route
@each_kind
def test_one_hot_activations_pick_out_each_value(kind, route):
    x, case = routed(route, kind, 2 * fit_k(kind, 32))
    one_hot = np.eye(x.shape[1], dtype=np.float32)
    y = (
        np.stack([pk.linear(row, case.weight) for row in one_hot])
        if route == "gemv"
        else pk.linear(one_hot, case.weight)
    )
    np.testing.assert_array_less(np.abs(y.T - case.values), 3e-7 * case.magnitude + 1e-45)


@each_route
@pytest.mark.parametrize("kind", ["F16", "NBITS4+g_idx", "Q4_K"])
def test_any_rank_acts_as_its_flattened_rows(kind, route):
    x, case = routed(route, kind, 64)
    (m, k), w = x.shape, case.weight
    flat = pk.linear(x, w)
    for batch in [(1, m), (m, 1, 1)] + [()] * (m == 1):
        assert pk.explain((*batch, k), w) == pk.explain((m, k), w)
        assert_same_bits(pk.linear(x.reshape(*batch, k), w), flat.reshape(*batch, -1))


@each_route
@each_kind
def test_arrays_at_odd_addresses_give_the_same_bits(kind, route):
    x, case = routed(route, kind, 100)
    expected = pk.linear(x, case.weight)
    assert_same_bits(pk.linear(misaligned(x), case.repack(misaligned), out=misaligned(expected * 0)), expected)


@each_route
@each_kind
@each_mode
def test_a_non_finite_activation_stays_in_its_row(engines, compute, kind, route):
    x, case = routed(route, kind, 100)
    x = np.concatenate([x, x[:1]])
    clean = engines[compute].linear(x, case.weight)
    for position, value in [(0, np.nan), (-1, np.inf)]:
        spoiled = x.copy()
        spoiled[0, position] = value
        y = engines[compute].linear(spoiled, case.weight)
        assert not np.isfinite(y[0]).any()
        assert_same_bits(y[1:], clean[1:])


@each_route
@pytest.mark.parametrize("name", [name for name in FORMATS if name != "MXFP4"])  # which has no NaN
def test_a_nan_weight_stays_in_its_column(name, route):
    x, case = routed(route, name, 100)
    clean = pk.linear(x, case.weight)
    if name in GGUF_BLOCK_FORMATS:
        case.arrays["raw"][2, -1, GGUF_BLOCKS[name][0][0] + 1] = 0x7E
    else:
        case.arrays["array" if name in FLOAT_FORMATS else "scales"][2, -1] = np.nan
    clean[:, 2] = np.nan
    assert_same_bits(pk.linear(x, case.repack(np.asarray)), clean)


@each_kind
@each_mode
@pytest.mark.parametrize(("m", "n", "k"), [(0, 70, 256), (0, 5, 256), (3, 0, 256), (1, 70, 0), (67, 70, 0), (3, 5, 0)])
def test_empty_sizes(engines, m, n, k, compute, kind):
    w, x, bias = random_case(kind, n, k).weight, normal((m, k)), normal(n)
    assert w.to_numpy().shape == (n, k)
    assert_same_bits(engines[compute].linear(x, w, out=np.ones((m, n), np.float32)), np.zeros((m, n), np.float32))
    assert_same_bits(engines[compute].linear(x, w, bias), np.tile(bias, (m, 1)))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "F16" else pytest.mark.slow) for name in FORMATS]
)
def test_a_tensor_over_2_gib_has_the_right_last_row(name):
    k = 8192
    last = random_case(name, 1, k)
    n = 2**31 // next(iter(last.arrays.values())).nbytes + 3

    def zeros_then_last(row):
        array = np.zeros((n, *row.shape[1:]), row.dtype)  # untouched pages take no memory
        array[-1] = row[0]
        return array

    if "shape" in last.options:
        last.options["shape"] = (n, k)
    with last.repack(zeros_then_last) as w:
        assert_same_bits(w.rows([n - 1]), last.values)
        x = normal((1, k))
        y = pk.linear(x, w)
    assert_product(y[:, -1:], x, last)
    if name == "MXFP4":  # its zero byte is a subnormal scale, not a zero one
        assert np.abs(y[:, :-1]).max() < np.finfo(np.float32).tiny
    else:
        assert not y[:, :-1].any()


@pytest.mark.slow
def test_activations_over_2_gib_have_the_right_last_row():
    x = np.zeros((2**31 // (4 * 4096) + 3, 4096), np.float32)
    x[-1] = normal(4096)
    for n in (1, 32):
        case = float_case(normal((n, 4096), 1, np.float16))
        assert_product(pk.linear(x, case.weight)[-2:], x[-2:], case)
