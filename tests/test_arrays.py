"""Arrays as NumPy users really have them, and arguments that are wrong."""

import tracemalloc

import numpy as np
import pytest
from support import FLOAT_DTYPES, KINDS, ROUTES, assert_same_bits, misaligned, normal, random_case, routed

import pykernels as pk


def read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


# Each returns an equal array that lies differently in memory.
STORAGE = {
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "columns of a wider array": lambda array: np.concatenate([array, array], axis=-1)[..., : array.shape[-1]],
    "fortran": lambda array: np.array(array, order="F"),
    "unaligned": misaligned,
    "big-endian": lambda array: array.byteswap().view(array.dtype.newbyteorder(">")),
    "read-only": read_only,
}


@pytest.mark.parametrize("name", ["F32", "F16", "BF16"])
@pytest.mark.parametrize("storage", STORAGE)
def test_x_bias_and_out_in_any_storage(storage, name):
    dtype, store = FLOAT_DTYPES[name], STORAGE[storage]
    w, x, bias = random_case("F16", 40, 50).weight, normal((2, 3, 50), 1, dtype), normal(40, 2, dtype)
    expected = pk.linear(x, w, bias)
    assert_same_bits(pk.linear(store(x), w, store(bias)), expected)
    if storage != "read-only":
        out = store(np.zeros(expected.shape, dtype))
        assert pk.linear(x, w, bias, out) is out
        assert_same_bits(out.astype(dtype), expected.astype(dtype))


@pytest.mark.parametrize("kind", ["F32", "BF16", "F8_E4M3+scales", "NBITS2+float", "NBITS4+g_idx", "Q5_0"])
@pytest.mark.parametrize("storage", STORAGE)
def test_a_weight_from_any_storage(storage, kind):
    case = random_case(kind, 40, 96)
    assert_same_bits(case.repack(STORAGE[storage]).to_numpy(), case.values)


@pytest.mark.parametrize("storage", STORAGE)
def test_codecs_quantize_and_kn_from_any_storage(storage):
    floats, store = normal((40, 64)), STORAGE[storage]
    halves = floats.astype(np.float16)
    assert_same_bits(pk.encode(store(floats), np.float16), halves)
    assert_same_bits(pk.decode(store(halves)), halves.astype(np.float32))
    assert_same_bits(pk.quantize(store(floats)).to_numpy(), pk.quantize(floats).to_numpy())
    assert_same_bits(pk.pack(store(floats), layout="kn").to_numpy(), floats.T)


def test_broadcast_arrays_and_lists():
    row, bias = normal(50), np.float32(2)
    w = pk.pack(np.broadcast_to(row, (40, 50)))
    assert_same_bits(w.to_numpy(), np.tile(row, (40, 1)))
    expected = pk.linear(np.tile(row, (3, 1)), w, np.full(40, bias))
    assert_same_bits(pk.linear(np.broadcast_to(row, (3, 50)), w, np.broadcast_to(bias, 40)), expected)
    assert_same_bits(pk.linear([row.tolist()] * 3, w, [2.0] * 40), expected)


def test_a_strided_out_leaves_its_gaps_alone():
    x, case = routed("gemv", "F16", 50)
    wide = np.full((1, 140), 7, np.float32)
    pk.linear(x, case.weight, out=wide[:, ::2])
    assert (wide[:, 1::2] == 7).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shift", [0, 1, -7])
@pytest.mark.parametrize("kind", ["BF16", "NBITS4"])
def test_out_may_overlap_x_and_bias(engines, kind, shift, route):
    m, n = ROUTES[route]
    w, memory = random_case(kind, n, 300).weight, normal(m * 300 + 20)
    x, bias = memory[10 : 10 + m * 300].reshape(m, 300), memory[12 : 12 + n]
    expected = pk.linear(x.copy(), w, bias.copy())
    out = memory[10 + shift : 10 + shift + m * n].reshape(m, n)
    assert_same_bits(engines["fp32"].linear(x, w, bias, out), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_the_source_may_change_and_go_after_packing(kind):
    case = random_case(kind, 40, 256)
    for array in case.arrays.values():
        array[...] = 0
    case.arrays.clear()
    assert_same_bits(case.weight.to_numpy(), case.values)


@pytest.mark.parametrize("name", ["F32", "F16", "BF16"])
def test_contiguous_arrays_are_not_copied(name):
    dtype = FLOAT_DTYPES[name]
    stored, x, out = normal((512, 512), 0, dtype), read_only(normal((512, 512), 1, dtype)), np.empty((512, 512), dtype)
    w = pk.pack(stored[:2])
    pk.linear(x[:1], w)  # loads the classes
    tracemalloc.start()
    try:
        pk.pack(stored.T)
        pk.linear(x, pk.pack(stored), out=out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": normal((3, 49))}, ValueError, r"x must have shape \(\.\.\., 50\) .* not \(3, 49\)"),
        ({"x": np.float32(1)}, ValueError, r"x must have shape .* not \(\)"),
        ({"x": np.ones((3, 50), np.int32)}, TypeError, "x must have dtype .* not int32"),
        ({"x": np.ones((3, 50), np.complex64)}, TypeError, "not complex64"),
        ({"x": None}, TypeError, "x must have dtype"),
        ({"w": normal((40, 50))}, TypeError, "w must be a Weight.* not ndarray"),
        ({"bias": normal(39)}, ValueError, r"bias must have shape \(40,\), not \(39,\)"),
        ({"bias": np.ones(40, np.int64)}, TypeError, "bias must have dtype"),
        ({"out": np.full((40, 3), 7, np.float32)}, ValueError, r"out must have shape \(3, 40\), not \(40, 3\)"),
        ({"out": np.full((3, 40), 7.0)}, TypeError, "out must have dtype .* not float64"),
        ({"out": read_only(np.full((3, 40), 7, np.float32))}, ValueError, "read-only"),
        ({"out": [[7.0] * 40] * 3}, TypeError, "out must be a NumPy array"),
    ],
)
def test_a_bad_argument_is_named_and_out_is_untouched(change, error, message):
    call = {"x": normal((3, 50)), "w": random_case("F16", 40, 50).weight, "out": np.full((3, 40), 7, np.float32)}
    call.update(change)
    with pytest.raises(error, match=message):
        pk.linear(**call)
    assert (np.asarray(call["out"]) == 7).all()


@pytest.mark.parametrize("fault", ["closed", "wrong k", "same out", "too few"])
def test_one_bad_weight_of_several_leaves_every_out_untouched(fault):
    weights = [random_case("F16", 40, 50).weight, random_case("F16", 40, 51 if fault == "wrong k" else 50).weight]
    out = np.full((3, 40), 7, np.float32)
    if fault == "closed":
        weights[1].close()
    outs = {"same out": [out, out], "too few": [out]}.get(fault, [out, None])
    with pytest.raises(
        ValueError, match={"wrong k": "51", "same out": "overlap", "too few": "as many"}.get(fault, fault)
    ):
        pk.linear_many(normal((3, 50)), weights, outs=outs)
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: pk.pack(np.ones((2, 3))), TypeError, "not float64"),
        (lambda w: pk.pack(np.ones((2, 3), np.uint16)), TypeError, "not uint16"),
        (lambda w: pk.pack(normal(3)), ValueError, r"two dimensions, not shape \(3,\)"),
        (lambda w: pk.pack(normal((2, 3)), layout="mn"), ValueError, "nk, kn, not 'mn'"),
        (lambda w: pk.pack(normal((2, 3)), layout=1), TypeError, "layout must be a string"),
        (lambda w: pk.pack(np.empty((0, 2**28 + 1), np.float16)), ValueError, "268435457"),
        (lambda w: w.rows([4]), ValueError, "less than 4, but one is 4"),
        (lambda w: w.rows([-1]), ValueError, "one is -1"),
        (lambda w: w.rows([0.5]), TypeError, "integers"),
        (lambda w: w.rows([True, False]), TypeError, "integers"),
        (lambda w: pk.explain((2, 9), w), ValueError, r"\(2, 9\)"),
        (lambda w: pk.explain((-2, -1, 8), w), ValueError, "negative"),
        (lambda w: pk.warm_up([w]), TypeError, "must be a Weight"),
        (lambda w: pk.Engine(threads=0), ValueError, "threads"),
        (lambda w: pk.Engine(threads=2**40), ValueError, "out of range"),
        (lambda w: pk.Engine(threads="2"), TypeError, "integer"),
        (lambda w: pk.Engine(compute="fp16"), ValueError, "fp32, int8, not 'fp16'"),
    ],
)
def test_other_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(pk.pack(normal((4, 8))))
