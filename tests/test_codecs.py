"""encode and decode, against ml_dtypes and NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import FLOAT_DTYPES, FLOAT_FORMATS, all_patterns, assert_same_bits, misaligned, normal, widen

import pykernels as pk

each_narrow_dtype = pytest.mark.parametrize(
    "dtype", [FLOAT_DTYPES[name] for name in FLOAT_FORMATS if name != "F32"], ids=str
)


def assert_encodes(floats, dtype):
    with np.errstate(all="ignore"):
        expected = floats.astype(dtype)
    assert_same_bits(pk.encode(floats, dtype), expected)


@each_narrow_dtype
def test_every_pattern_decodes_exactly(dtype):
    patterns = all_patterns(dtype)
    assert_same_bits(pk.decode(patterns), widen(patterns))


@each_narrow_dtype
def test_every_value_every_tie_and_their_neighbours_encode(dtype):
    values = widen(all_patterns(dtype))
    finite = np.unique(np.abs(values[np.isfinite(values)])).astype(np.float64)
    steps = np.append(finite, 2 * finite[-1] - finite[-2])  # the last tie is the one that overflows
    ties = ((steps[:-1] + steps[1:]) / 2).astype(np.float32)
    around = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, np.float32(np.inf))])
    assert_encodes(np.concatenate([values, around, -around]), dtype)


@each_narrow_dtype
@given(bits=arrays(np.uint32, st.integers(0, 200)))
def test_any_float32_encodes(dtype, bits):
    assert_encodes(bits.view(np.float32), dtype)


@each_narrow_dtype
def test_a_nan_with_only_low_payload_bits_stays_nan(dtype):
    nans = np.tile(np.array([0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32), 40).view(np.float32)
    assert np.isnan(widen(pk.encode(nans, dtype))).all()


@each_narrow_dtype
def test_every_length_of_tail_at_any_alignment(dtype):
    for length in range(70):
        floats = normal(length, length)
        assert_encodes(misaligned(floats), dtype)
        assert_same_bits(pk.decode(misaligned(floats.astype(dtype))), widen(floats.astype(dtype)))


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_shape_is_kept(shape):
    floats = np.asarray(normal(shape)).T
    assert_encodes(floats, np.float16)
    assert_same_bits(pk.decode(floats.astype(np.float16)), widen(floats.astype(np.float16)))


def test_other_dtypes_are_refused():
    with pytest.raises(TypeError, match="not uint16"):
        pk.decode(np.zeros(3, np.uint16))
    with pytest.raises(TypeError, match="float32, not float64"):
        pk.encode(np.zeros(3), np.float16)
    with pytest.raises(TypeError, match="not int8"):
        pk.encode(np.zeros(3, np.float32), np.int8)
