"""FP8 weights with the scales that checkpoints carry beside them."""

import numpy as np
import pytest
from support import FLOAT_DTYPES, ROUTES, assert_product, assert_same_bits, normal, scaled_fp8_case, widen

import pykernels as pk

E4M3 = FLOAT_DTYPES["F8_E4M3"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("block_shape", [(1000, 1000), (1, 1000), (128, 128), (3, 16)], ids=str)
@pytest.mark.parametrize(("name", "scale_name"), [("F8_E4M3", "F32"), ("F8_E4M3", "BF16"), ("F8_E5M2", "F16")])
def test_values_and_products(engines, name, scale_name, block_shape, route):
    m, n = ROUTES[route]
    n = n if route == "swap" else 150  # more than one block of rows
    case = scaled_fp8_case(normal((n, 300), dtype=FLOAT_DTYPES[name]), block_shape, FLOAT_DTYPES[scale_name])
    x = normal((m, 300), 1)
    assert_same_bits(case.weight.to_numpy(), case.values)
    y = engines["fp32"].linear(x, case.weight)
    assert_product(y, x, case)
    assert_same_bits(engines["int8"].linear(x, case.weight), y)


@pytest.mark.parametrize("layout", ["nk", "kn"])
@pytest.mark.parametrize("scales_shape", [(), (1,), (150,), (150, 1), (2, 3)], ids=str)
def test_the_shape_of_the_scales_says_what_they_cover(scales_shape, layout):
    stored, scales = normal((150, 300), dtype=E4M3), np.asarray(normal(scales_shape, 1))
    spread = (
        np.kron(scales, np.ones((128, 128), np.float32))[:150, :300]
        if scales_shape == (2, 3)
        else scales.reshape(-1, 1)
    )
    w = pk.pack(stored, scales=scales) if layout == "nk" else pk.pack(stored.T.copy(), "kn", scales=scales.T)
    assert_same_bits(w.to_numpy(), widen(stored) * spread)


def test_blocks_are_oriented_as_the_array_is():
    case = scaled_fp8_case(normal((40, 100), dtype=E4M3), (8, 32))
    w = pk.pack(case.arrays["array"].T.copy(), "kn", scales=case.arrays["scales"].T, block_shape=(32, 8))
    assert_same_bits(w.to_numpy(), case.values)


@pytest.mark.parametrize("block_shape", [(1, 515), (128, 128)], ids=str)
def test_scales_add_little_memory(block_shape):
    case = scaled_fp8_case(normal((513, 515), dtype=E4M3), block_shape)
    assert case.weight.nbytes <= 1.06 * sum(array.nbytes for array in case.arrays.values())


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        (E4M3, {"scales": np.ones(300, np.float32)}, r"150.*\(300,\)"),
        (E4M3, {"scales": np.ones((3, 2), np.float32)}, "scales"),
        (E4M3, {"scales": np.ones((2, 3), np.float32), "block_shape": (0, 128)}, "0"),
        (E4M3, {"scales": np.ones((2, 3), np.float32), "block_shape": (128, 100)}, "100"),
        (E4M3, {"block_shape": (128, 128)}, "needs scales"),
        (np.float16, {"scales": 2.0}, "F16"),
    ],
)
def test_scales_that_do_not_fit_are_refused(dtype, options, message):
    with pytest.raises(ValueError, match=message):
        pk.pack(np.zeros((150, 300), dtype), **options)
