"""compute="int8": activations are rounded per row and block, and the error bound applies to the rounded values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    BLOCK_FORMATS,
    FLOAT_FORMATS,
    KINDS,
    ROUTES,
    assert_product,
    assert_same_bits,
    nbits_case,
    normal,
    routed,
)

import pykernels as pk

BLOCK_KINDS = [kind for kind in KINDS if kind.partition("+")[0] in BLOCK_FORMATS]


def step_sizes(x, w):
    """For each activation, the largest magnitude in its row and block, over 127."""
    groups = np.arange(x.shape[1]) // w.block_size if w.g_idx is None else w.g_idx
    steps = np.empty(x.shape)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        for block in np.split(members, range(w.block_size, len(members), w.block_size)):  # a large group takes several
            steps[:, block] = np.abs(x[:, block]).max(axis=1, keepdims=True) / np.float32(127)
    return steps


def assert_int8_product(engine, x, case, bias=None):
    steps = step_sizes(x, case.weight)
    # Next to a tie, float32 division may round either way. Ties have a test of their own.
    x = np.where(np.abs(x / steps % 1 - 0.5) < 1e-3, np.float32(0), x)
    assert_product(engine.linear(x, case.weight, bias), np.rint(x / steps) * steps, case, bias)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", BLOCK_KINDS)
def test_product_of_the_rounded_activations(engines, kind, route):
    x, case = routed(route, kind, 601)
    row_scales = np.float32(10) ** np.linspace(-3, 3, len(x), dtype=np.float32)[:, None]
    assert_int8_product(engines["int8"], x * row_scales, case, normal(len(case.values), 2) / 1000)


@given(
    m=st.sampled_from([1, 2, 35]),
    n=st.integers(1, 100),
    k=st.integers(1, 1200),
    bits=st.sampled_from([2, 4, 8]),
    block_size=st.sampled_from([16, 64, 128, 256, 1024]),
    zero_points=st.sampled_from([None, "packed", "float"]),
    groups=st.sampled_from([None, "equal", "unequal"]),
)
def test_any_nbits_options(engines, m, n, k, bits, block_size, zero_points, groups):
    case = nbits_case(n, k, bits, block_size, zero_points, groups=groups)
    assert_int8_product(engines["int8"], normal((m, k), 1), case)


@pytest.mark.parametrize("route", ROUTES)
def test_ties_round_to_even(engines, route):
    x, case = routed(route, "NBITS4", 32)
    x[:] = [127, *np.arange(-15, 16) + 0.5]
    assert_product(engines["int8"].linear(x, case.weight), np.rint(x), case)


@pytest.mark.parametrize("route", ROUTES)
def test_the_largest_block_sum_does_not_overflow(engines, route):
    m, n = ROUTES[route]
    codes = np.full((n, 1, 2048), 255, np.uint8)
    w = pk.from_nbits(codes, np.ones((n, 1), np.float32), np.zeros((n, 1), np.uint8), k=2048, bits=8, block_size=2048)
    y = engines["int8"].linear(np.full((m, 2048), 127, np.float32), w)
    np.testing.assert_allclose(y, np.full((m, n), 2048 * 255 * 127), rtol=1e-6)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_float_formats_are_not_rounded(engines, name, route):
    x, case = routed(route, name, 100)
    assert_same_bits(engines["int8"].linear(x, case.weight), engines["fp32"].linear(x, case.weight))
