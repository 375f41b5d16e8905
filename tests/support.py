"""Random weights of every kind, each with its values from a reference that shares no code with ours."""

import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

import pykernels as pk

FLOAT_DTYPES = {
    "F32": np.dtype(np.float32),
    "F16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "F8_E4M3": np.dtype(ml_dtypes.float8_e4m3fn),
    "F8_E5M2": np.dtype(ml_dtypes.float8_e5m2),
}
FORMATS = pk.formats()
FLOAT_FORMATS = [name for name in FORMATS if name in FLOAT_DTYPES]
NBITS_FORMATS = [name for name in FORMATS if name.startswith("NBITS")]
GGUF_FORMATS = [name for name, row in FORMATS.items() if row.gguf_type is not None]
GGUF_BLOCK_FORMATS = [name for name in GGUF_FORMATS if name not in FLOAT_DTYPES]
BLOCK_FORMATS = NBITS_FORMATS + GGUF_BLOCK_FORMATS
# Every format, and the options that change how one is packed.
KINDS = [*FORMATS, "F8_E4M3+scales", "NBITS2+float", "NBITS4+packed", "NBITS4+g_idx"]

# Rows of x and of the weight that take each route.
ROUTES = {"gemv": (1, 70), "gemm": (67, 70), "swap": (3, 5)}

# Where a GGUF block keeps its FP16 scales, and which of its bytes are codes.
GGUF_BLOCKS = {
    "Q8_0": ([0], slice(2, None)),
    "Q4_0": ([0], slice(2, None)),
    "Q4_1": ([0, 2], slice(4, None)),
    "Q5_0": ([0], slice(2, None)),
    "Q5_1": ([0, 2], slice(4, None)),
    "Q2_K": ([80, 82], slice(16, 80)),
    "Q3_K": ([108], slice(0, 96)),
    "Q4_K": ([0, 2], slice(16, None)),
    "Q5_K": ([0, 2], slice(16, None)),
    "Q6_K": ([208], slice(0, 192)),
    "IQ4_NL": ([0], slice(2, None)),
    "IQ4_XS": ([0], slice(8, None)),
    "MXFP4": ([], slice(1, None)),
}


@dataclass
class Case:
    """Arrays that make a weight. ``magnitude`` is the |w| of the error bound: the most that each block can encode."""

    make: object
    arrays: dict
    options: dict
    values: np.ndarray
    magnitude: np.ndarray
    weight: pk.Weight = field(init=False)

    def __post_init__(self):
        self.weight = self.repack(lambda array: array)

    def repack(self, change):
        return self.make(**{name: change(array) for name, array in self.arrays.items()}, **self.options)


def normal(shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def random_case(kind, n, k, seed=0):
    """A weight of one of KINDS. For a GGUF format, k must be whole blocks: see ``fit_k``."""
    name, _, option = kind.partition("+")
    if name in GGUF_BLOCK_FORMATS:
        return gguf_case(name, random_blocks(name, n, k, seed))
    if name in NBITS_FORMATS:
        zero_points = {"": None, "g_idx": "packed"}.get(option, option)
        groups = "equal" if option == "g_idx" else None
        return nbits_case(n, k, int(name.removeprefix("NBITS")), 32, zero_points, groups=groups, seed=seed)
    stored = normal((n, k), seed, FLOAT_DTYPES[name])
    if option == "scales":
        return scaled_fp8_case(stored, (16, 32), seed=seed)
    return float_case(stored)


def fit_k(kind, k):
    """Rounds k up to what the kind can store."""
    step = FORMATS[kind].block_values if kind in GGUF_BLOCK_FORMATS else 1
    return -(-k // step) * step


def float_case(stored):
    values = widen(stored)
    return Case(pk.pack, {"array": stored}, {}, values, np.abs(values))


def scaled_fp8_case(stored, block_shape, scale_dtype=np.float32, seed=0):
    (n, k), (rows, columns) = stored.shape, block_shape
    scales = np.random.default_rng(seed).uniform(0.01, 2, (-(-n // rows), -(-k // columns))).astype(scale_dtype)
    values = widen(stored) * widen(scales)[np.ix_(np.arange(n) // rows, np.arange(k) // columns)]
    return Case(pk.pack, {"array": stored, "scales": scales}, {"block_shape": block_shape}, values, np.abs(values))


def random_blocks(name, n, k, seed=0):
    """Random bytes as [n, blocks, bytes], with moderate scales of both signs."""
    rng = np.random.default_rng(seed)
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = rng.integers(0, 256, (n, k // block_values, block_bytes), np.uint8)
    for offset in GGUF_BLOCKS[name][0]:
        scales = rng.uniform(-0.05, 0.05, (*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., offset : offset + 2] = scales.view(np.uint8)
    if name == "MXFP4":
        blocks[..., 0] = rng.integers(120, 130, blocks.shape[:2])
    return blocks


def gguf_values(name, blocks):
    n, count, block_bytes = blocks.shape
    ggml_type = gguf.GGMLQuantizationType[name]
    if blocks.size == 0:
        return np.zeros((n, count * gguf.GGML_QUANT_SIZES[ggml_type][0]), np.float32)
    with np.errstate(all="ignore"):
        return gguf.dequantize(blocks.reshape(n, count * block_bytes), ggml_type)


def gguf_case(name, blocks):
    values = gguf_values(name, blocks)
    magnitude = np.abs(values)
    for extreme_codes in (0x00, 0x80, 0xFF):
        extreme = blocks.copy()
        extreme[..., GGUF_BLOCKS[name][1]] = extreme_codes
        magnitude = np.maximum(magnitude, np.abs(gguf_values(name, extreme)))
    return Case(pk.from_gguf, {"raw": blocks}, {"format": name, "shape": values.shape}, values, magnitude)


def pack_bits(codes, bits):
    """Packs the last axis, lowest bits first, padding it to a whole byte."""
    planes = (codes[..., None] >> np.arange(bits)) & 1
    flat = planes.reshape(*codes.shape[:-1], codes.shape[-1] * bits)
    return np.packbits(flat.astype(np.uint8), axis=-1, bitorder="little")


def nbits_case(n, k, bits, block_size, zero_points=None, scale_dtype=np.float32, groups=None, seed=0):
    """``zero_points`` is None, "packed" or "float"; ``groups`` is None, "equal" or "unequal". Padding is random."""
    rng = np.random.default_rng(seed)
    blocks, top = -(-k // block_size), 2**bits - 1
    codes = rng.integers(0, top + 1, (n, blocks, block_size))
    scales = rng.uniform(-0.1, 0.1, (n, blocks)).astype(scale_dtype)
    arrays = {"codes": pack_bits(codes, bits), "scales": scales}

    zeros = np.full((n, blocks), 2 ** (bits - 1))
    if zero_points == "packed":
        zeros = rng.integers(0, top + 1, (n, blocks))
        arrays["zero_points"] = pack_bits(zeros, bits)
    elif zero_points == "float":
        zeros = arrays["zero_points"] = rng.uniform(0, top, (n, blocks)).astype(scale_dtype)

    group = np.arange(k) // block_size
    if groups is not None:
        group = rng.permutation(group) if groups == "equal" else rng.integers(0, blocks, k)
        arrays["g_idx"] = group.astype(np.int32)

    zero, scale = widen(zeros)[:, group], widen(scales)[:, group]
    values = (widen(codes.reshape(n, blocks * block_size)[:, :k]) - zero) * scale
    magnitude = np.maximum(zero, top - zero) * np.abs(scale)
    return Case(pk.from_nbits, arrays, {"k": k, "bits": bits, "block_size": block_size}, values, magnitude)


def widen(array):
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return array.astype(np.float32)


def all_patterns(dtype):
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


def misaligned(array):
    """A copy that starts at an odd address."""
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def routed(route, kind, k, seed=0):
    """Random activations and a weight whose product takes this route."""
    m, n = ROUTES[route]
    case = random_case(kind, n, fit_k(kind, k), seed)
    x = normal((m, case.weight.shape[1]), seed + 1)
    assert pk.explain(x.shape, case.weight).route == route
    return x, case


def assert_same_bits(actual, expected):
    """Signed zeros differ; any NaN equals any NaN."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = widen(actual), widen(expected)
    same = (actual.view(np.uint32) == expected.view(np.uint32)) | (np.isnan(actual) & np.isnan(expected))
    first = tuple(np.argwhere(~same)[:1].ravel().tolist())
    assert same.all(), f"{np.sum(~same)} of {same.size} differ; at {first}, {actual[first]!r} != {expected[first]!r}"


def assert_product(y, x, case, bias=None):
    """Holds y to the documented bound around the float64 product."""
    x = x.astype(np.float64)
    bias = 0.0 if bias is None else bias.astype(np.float64)
    expected = x @ case.values.astype(np.float64).T + bias
    bound = 1e-5 * (np.abs(x) @ case.magnitude.astype(np.float64).T + np.abs(bias))
    assert (y.dtype, y.shape) == (np.float32, expected.shape)
    within = np.abs(y - expected) <= bound
    first = tuple(np.argwhere(~within)[:1].ravel().tolist())
    assert within.all(), f"{np.sum(~within)} of {y.size} are off; at {first}, {y[first]} is not {expected[first]}"


def run_python(source, *arguments, jvm_flags="", timeout=120):
    """Runs a program in a new process, with ``np`` and ``pk`` imported, and returns how it ended."""
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(str, [Path(pk.__file__).parents[1], Path(__file__).parent])),
    }
    if jvm_flags:
        environment["JAVA_TOOL_OPTIONS"] = f"{environment.get('JAVA_TOOL_OPTIONS', '')} {jvm_flags}"
    program = "import numpy as np\nimport pykernels as pk\n" + textwrap.dedent(source)
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout, check=False)


def python_output(source, *arguments, **options):
    """Like ``run_python``, for a program that must succeed. Returns what it printed."""
    result = run_python(source, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()
