"""Products in every format and route, against float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    FLOAT_DTYPES,
    FLOAT_FORMATS,
    KINDS,
    ROUTES,
    assert_product,
    assert_same_bits,
    fit_k,
    float_case,
    normal,
    random_case,
    routed,
    widen,
)

import pykernels as pk
from pykernels import _engine

ACTIVATION_DTYPES = [FLOAT_DTYPES[name] for name in ("F32", "F16", "BF16")]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", KINDS)
def test_product_with_bias(kind, route):
    x, case = routed(route, kind, 601)
    bias = normal(len(case.values), 2)
    assert_product(pk.linear(x, case.weight, bias), x, case, bias)


@settings(max_examples=150)
@given(st.sampled_from(KINDS), st.integers(1, 40), st.integers(1, 200), st.integers(1, 700), st.integers(0, 99))
def test_any_shape(engines, kind, m, n, k, seed):
    case = random_case(kind, n, fit_k(kind, k), seed)
    x = normal((m, fit_k(kind, k)), seed)
    assert_same_bits(case.weight.to_numpy(), case.values)
    assert_product(engines["fp32"].linear(x, case.weight), x, case)


@pytest.mark.parametrize("kind", ["F16", "NBITS4+g_idx", "Q4_K"])
@pytest.mark.parametrize("m", [1, 40])
def test_threads_share_a_large_product_and_change_no_bit(engines, kind, m):
    case = random_case(kind, 1031, 1024)
    x = normal((m, 1024))
    assert engines["fp32"].explain(x.shape, case.weight).threads == 2
    y = engines["fp32"].linear(x, case.weight)
    assert_product(y, x, case)
    with pk.Engine(threads=1) as serial:
        assert_same_bits(serial.linear(x, case.weight), y)


@pytest.mark.parametrize("n", [1, 40])
def test_a_long_sum_of_one_sign_keeps_its_accuracy(n):
    case = float_case(np.abs(normal((n, 100_003), dtype=np.float16)))
    x = np.abs(normal((2, 100_003), 1))
    assert_product(pk.linear(x, case.weight), x, case)


@pytest.mark.parametrize("m", [1, 7, 8, 9, 16, 128, 512])
def test_one_output_column(m):
    case, x = random_case("F16", 1, 2048), normal((m, 2048), 1)
    assert pk.explain(x.shape, case.weight).route == "swap"
    assert_product(pk.linear(x, case.weight), x, case)


@pytest.mark.parametrize("n", [5, 70])
@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_both_layouts_pack_the_same_weight(name, n):
    stored, x = normal((n, 301), dtype=FLOAT_DTYPES[name]), normal((3, 301), 1)
    by_row, by_column = pk.pack(stored), pk.pack(np.ascontiguousarray(stored.T), layout="kn")
    assert (by_column.shape, by_column.format) == ((n, 301), name)
    assert_same_bits(by_column.to_numpy(), widen(stored))
    assert_same_bits(pk.linear(x, by_column), pk.linear(x, by_row))


@pytest.mark.parametrize("name", FLOAT_FORMATS)
def test_a_float_weight_stays_narrow(name):
    stored = normal((513, 515), dtype=FLOAT_DTYPES[name])
    assert stored.nbytes / 2 < pk.pack(stored).nbytes <= 1.06 * stored.nbytes


@pytest.mark.parametrize("n", [5, 70])
@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_the_reference_rows(kind, n):
    case = random_case(kind, n, fit_k(kind, 301))
    indices = np.array([[n - 1, 0, 3], [3, n // 2, 1]])
    assert_same_bits(case.weight.rows(indices), case.values[indices])
    assert_same_bits(case.weight.rows(2), case.values[2])
    assert_same_bits(case.weight.rows([]), case.values[:0])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", [*ACTIVATION_DTYPES[1:], np.dtype(np.float64)], ids=str)
def test_x_and_bias_of_other_dtypes_act_as_their_float32_values(dtype, route):
    x, case = routed(route, "BF16", 75)
    x, bias = (x.astype(np.float64) / 3).astype(dtype), normal(len(case.values), 2, dtype)
    assert_same_bits(pk.linear(x, case.weight, bias), pk.linear(widen(x), case.weight, widen(bias)))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", ACTIVATION_DTYPES, ids=str)
def test_out_gets_the_float32_result_rounded_once(dtype, route):
    x, case = routed(route, "Q8_0", 600)
    bias = normal(len(case.values), 2)
    expected = pk.linear(x, case.weight, bias).astype(dtype)
    out = np.full(expected.shape, np.nan, dtype)
    assert pk.linear(x, case.weight, bias, out) is out
    assert_same_bits(out, expected)


@pytest.mark.parametrize("compute", ["fp32", "int8"])
@pytest.mark.parametrize("batch", [(), (2, 20), (0,)])
def test_several_weights_give_what_each_gives_alone(engines, compute, batch):
    engine, x = engines[compute], normal((*batch, 256))
    weights = [random_case(kind, n, 256).weight for kind, n in [("BF16", 70), ("Q6_K", 5), ("NBITS4+g_idx", 33)]]
    biases = [normal(70), None, normal(33, dtype=np.float16)]
    outs = [None, np.empty((*batch, 10), np.float32)[..., ::2], np.empty((*batch, 33), np.float16)]
    results = engine.linear_many(x, weights, biases, outs)
    assert results[1] is outs[1] and results[2] is outs[2]
    for y, w, bias in zip(results, weights, biases, strict=True):
        assert_same_bits(y, engine.linear(x, w, bias).astype(y.dtype))


def test_several_weights_may_write_over_their_input():
    x, weights = normal((4, 64)), [random_case("F16", 64, 64, seed).weight for seed in range(2)]
    expected = [pk.linear(x, w) for w in weights]
    for y, alone in zip(pk.linear_many(x, weights, outs=[x, None]), expected, strict=True):
        assert_same_bits(y, alone)


def test_a_product_in_interruptible_steps_has_the_same_bits(monkeypatch):
    w, x, bias = random_case("F16", 40, 16).weight, normal((3, 401, 16)), normal(40)
    whole = pk.linear(x, w, bias)
    monkeypatch.setattr(_engine, "_MULTIPLICATIONS_PER_CALL", 1)
    assert_same_bits(pk.linear(x, w, bias), whole)


@pytest.mark.parametrize(("n", "m", "route"), [(31, 1, "swap"), (31, 500, "swap"), (32, 1, "gemv"), (32, 500, "gemm")])
def test_explain_names_the_route(n, m, route):
    plan = pk.explain((m, 64), random_case("BF16", n, 64).weight)
    assert plan.route == route
    assert plan.threads >= 1 and plan.reason


def test_warming_up_changes_no_result(engines):
    x, case = routed("gemv", "BF16", 64)
    before = engines["fp32"].linear(x, case.weight)
    engines["fp32"].warm_up(case.weight)
    assert_same_bits(engines["fp32"].linear(x, case.weight), before)
