"""Every GGUF format, against the gguf package."""

import gguf
import numpy as np
import pytest
from support import FORMATS, GGUF_BLOCK_FORMATS, GGUF_FORMATS, assert_same_bits, gguf_values, normal, random_blocks

import pykernels as pk


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_the_format_table_agrees(name):
    row, ggml_type = FORMATS[name], gguf.GGMLQuantizationType[name]
    assert (row.gguf_type, (row.block_values, row.block_bytes)) == (ggml_type.value, gguf.GGML_QUANT_SIZES[ggml_type])


@pytest.mark.parametrize("n", [1, 31, 32, 131])
@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_any_bytes_decode_bit_for_bit(name, n):
    """Wholly random bytes include scales that are subnormal, infinite and NaN."""
    row = FORMATS[name]
    blocks = np.random.default_rng(n).integers(0, 256, (n, 1280 // row.block_values, row.block_bytes), np.uint8)
    w = pk.from_gguf(blocks, name, shape=(n, 1280))
    assert (w.format, w.shape) == (name, (n, 1280))
    assert_same_bits(w.to_numpy(), gguf_values(name, blocks))


@pytest.mark.parametrize("name", ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "MXFP4"])
def test_what_the_package_quantizes_decodes_bit_for_bit(name):
    floats = normal((40, 96))
    floats[1], floats[2], floats[3] = 0, -0.0, 1e-7 * floats[3]
    ggml_type = gguf.GGMLQuantizationType[name]
    raw = gguf.quantize(floats, ggml_type)
    assert_same_bits(pk.from_gguf(raw, name, floats.shape).to_numpy(), gguf.dequantize(raw, ggml_type))


@pytest.mark.parametrize("n", [512, 513])
@pytest.mark.parametrize("name", GGUF_BLOCK_FORMATS)
def test_a_weight_keeps_its_stored_size(name, n):
    blocks = random_blocks(name, n, 768)
    assert blocks.nbytes <= pk.from_gguf(blocks, name, (n, 768)).nbytes <= 1.06 * blocks.nbytes


@pytest.mark.parametrize(
    ("size", "name", "shape", "message"),
    [
        (143, "Q4_K", (1, 256), "144.*143|143.*144"),
        (145, "Q4_K", (1, 256), "144.*145|145.*144"),
        (144, "Q4_K", (2, 128), "256"),
        (144, "Q4_K", (-1, -256), "-1"),
        (144, "Q4_K", (2**40, 2**40), str(2**40)),
        (144, "Q4_K", (2**70, 256), "out of range"),
        (144, "Q4_K", (256,), "two sizes"),
        (66, "IQ2_XXS", (1, 256), "IQ2_XXS"),
        (16, "NBITS4", (1, 32), "NBITS4"),
    ],
)
def test_bytes_that_do_not_fit_are_refused(size, name, shape, message):
    with pytest.raises(ValueError, match=message):
        pk.from_gguf(np.zeros(size, np.uint8), name, shape)
