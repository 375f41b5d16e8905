"""The speed targets for products, as tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from bench.check import Check
from bench.java import fetch_peers
from bench.lab import Lab
from bench.selection import Selection
from bench.suites.comparison import Target, compare
from bench.trial import (
    GGML,
    GGML_REPACKED,
    JLAMA,
    JLAMA_ROUNDED,
    NUMPY,
    ORT_FLOAT,
    ORT_INT8,
    ORT_LUT,
    OURS,
    OURS_INT8,
    PYTORCH,
    Contender,
    Entry,
    Measurement,
    Setting,
)
from pykernels.cli.weights import GGUF_BLOCKS, STANDARD_ROWS, Shape

AGAINST_SAME_FORMAT = "Against the fastest native peer in the same format"
AGAINST_ORT = "Against ONNX Runtime's faster mode"
AGAINST_LUT = "Against ONNX Runtime's LUT mode"
AGAINST_GGML = "Against ggml's faster layout"
SQUARE = Shape(4096, 4096)

_HALVES = ("F16", "BF16")
_OURS_AVX2 = replace(OURS, width="avx2")
_FLOAT32_PEERS = (Entry(NUMPY, "F32"), Entry(PYTORCH, "F32"))


def entries(format_name: str, *contenders: Contender) -> list[Entry]:
    return [Entry(contender, format_name) for contender in contenders]


def _goals(*at_standard_rows: float | None) -> dict[int, float | None]:
    return dict(zip(STANDARD_ROWS, at_standard_rows, strict=True))


@cache
def _cpu_multiplies_bf16() -> bool:
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def _bf16_hardware(lab: Lab, ours: Measurement, rival: Measurement) -> str | None:
    share = ours.trial.flops / ours.seconds / lab.limits_for(ours).flops_per_second
    if rival.trial.entry.format == "BF16" and _cpu_multiplies_bf16() and share >= 0.8:
        return "the peer has BF16 instructions that Java cannot reach, and we are past 80% of the FMA peak"
    return None


def floats(lab: Lab, selection: Selection) -> Iterator[Check]:
    """FP16, BF16 and FP8 against ggml, PyTorch and NumPy."""
    targets = []
    for name in _HALVES:
        ours, peers = Entry(OURS, name), entries(name, GGML, GGML_REPACKED, PYTORCH)
        targets += [
            Target(AGAINST_SAME_FORMAT, ours, peers, _goals(1.2, 1.0, 1.2, 1.5), waiver=_bf16_hardware),
            Target("Against float32 NumPy or PyTorch", ours, _FLOAT32_PEERS, {1: 1.8, 256: 1.0}),
        ]
    our_bf16 = entries("BF16", OURS)
    targets.append(Target("Cost over our BF16", Entry(OURS, "F16"), our_bf16, _goals(1.1, 1.1, 1.1, 1.1), cost=True))
    targets += [
        Target("FP8 against our BF16", Entry(OURS, name), our_bf16, {1: 1.5}) for name in ("F8_E4M3", "F8_E5M2")
    ]
    return compare(lab, selection, targets)


def nbits(lab: Lab, selection: Selection) -> Iterator[Check]:
    """MatMulNBits against ONNX Runtime, and what its options cost."""
    two, four, eight = (Entry(OURS, f"NBITS{bits}") for bits in (2, 4, 8))
    ahead = _goals(1.1, 1.1, 1.1, 1.1)
    four_and_two = [
        Target(AGAINST_ORT, four, entries("NBITS4", ORT_FLOAT, ORT_INT8), ahead),
        Target("Against ONNX Runtime's float32 mode", four, entries("NBITS4", ORT_FLOAT), _goals(1.6, 3, 1.8, 1.1)),
        Target(AGAINST_LUT, two, entries("NBITS2", ORT_LUT), _goals(1.1, 1.1, 1.3, 1.4)),
        Target("Against ONNX Runtime's default path", two, entries("NBITS2", ORT_FLOAT), {1: 15}),
        Target("Against our 4 bits", two, [four], {1: 1.5}),
    ]
    options = [
        Target("Cost over plain 4 bits", Entry(OURS, name), [four], _goals(1.15, 1.15, 1.15, 1.15), cost=True)
        for name in ("NBITS4+ZP", "NBITS4+G_IDX", "NBITS4+RAGGED")
    ]
    yield from compare(lab, selection, four_and_two)
    yield from compare(lab, selection, [Target(AGAINST_ORT, eight, entries("NBITS8", ORT_FLOAT, ORT_INT8), ahead)])
    yield from compare(lab, selection, options, [SQUARE])


def gguf(lab: Lab, selection: Selection) -> Iterator[Check]:
    """The GGUF block formats against ggml."""
    for name, block in GGUF_BLOCKS.items():
        goals = _goals(1.15, 1.0, 1.0, 1.15) if block.values == 32 else _goals(1.05, 1.0, 1.0, 0.7)
        target = Target(AGAINST_GGML, Entry(OURS, name), entries(name, GGML, GGML_REPACKED), goals)
        yield from compare(lab, selection, [target])


def avx2(lab: Lab, selection: Selection) -> Iterator[Check]:
    """With 256-bit vectors: FP16 and BF16 against F32, and int8 mode against float32 mode."""
    targets = [
        Target("Under AVX2, against our F32", Entry(_OURS_AVX2, name), entries("F32", _OURS_AVX2), {1: 1.7, 16: 1.0})
        for name in _HALVES
    ]
    int8_mode = Entry(replace(OURS_INT8, width="avx2"), "NBITS4")
    targets.append(
        Target("Under AVX2, int8 mode against fp32 mode", int8_mode, entries("NBITS4", _OURS_AVX2), {1: 1.2})
    )
    return compare(lab, selection, targets)


def int8(lab: Lab, selection: Selection) -> Iterator[Check]:
    """The speed and the error of int8 mode."""
    targets = [
        Target(
            "Int8 mode against fp32 mode", Entry(OURS_INT8, name), entries(name, OURS), _goals(None, None, None, None)
        )
        for name in ("NBITS2", "NBITS4", "NBITS8", "Q4_0", "Q4_K")
    ]
    ggml = (GGML, GGML_REPACKED)
    targets += [
        Target("Int8 mode against the fastest native peer", Entry(OURS_INT8, name), entries(name, *peers), {1: None})
        for name, peers in {"NBITS2": [ORT_LUT], "NBITS4": [ORT_INT8], "Q4_0": ggml, "Q4_K": ggml}.items()
    ]
    return compare(lab, selection, targets, [SQUARE])


def thin(lab: Lab, selection: Selection) -> Iterator[Check]:
    """One output column against NumPy."""
    goals = dict.fromkeys((1, 7, 8, 9, 16, 128)) | {512: 1.0}
    targets = [
        Target("One output column against NumPy", Entry(OURS, name), entries("F32", NUMPY), goals)
        for name in ("F32", *_HALVES)
    ]
    return compare(lab, selection, targets, [Shape(2048, 1)], Setting(lab.threads, cached=True))


def translation(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Small 4-bit weights that stay in cache, through the Java API."""
    target = Target(
        "In cache, the Java API against ONNX Runtime's faster mode",
        Entry(OURS, "NBITS4"),
        entries("NBITS4", ORT_FLOAT, ORT_INT8),
        dict.fromkeys((1, 5, 10, 20, 32), 1.0),
    )
    shapes = [Shape(512, 512), Shape(512, 2048), Shape(2048, 512), Shape(512, 32000)]
    return compare(lab, selection, [target], shapes, Setting(lab.threads, cached=True, looped=True))


def scalar(lab: Lab, selection: Selection) -> Iterator[Check]:
    """A JVM without the vector module."""
    ours, goals = replace(OURS, width="scalar"), {1: 30, 16: 30}
    targets = [
        Target("Cost of having no vector module", Entry(ours, name), entries(name, OURS), goals, cost=True)
        for name in ("F16", "BF16", "NBITS4", "Q4_K")
    ]
    return compare(lab, selection, targets, [Shape(2048, 2048)])


def _past_dram(lab: Lab, ours: Measurement, rival: Measurement) -> str | None:
    if rival.seconds / 2 < lab.limits_for(ours).least_seconds(ours.weight_bytes, flops=0):
        return "twice the peer's speed would pass the DRAM limit"
    return None


def jvm(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Against Jlama's pure-Java kernels, in the formats that it has."""
    lab.announce("resolving Jlama")
    fetch_peers()
    targets = [
        Target("Against Jlama", Entry(OURS, name), peers, _goals(2, 2, 2, 2), waiver=_past_dram)
        for name in ("F32", "BF16", "Q4_0")
        for peers in [entries(name, JLAMA, JLAMA_ROUNDED)]
    ]
    return compare(lab, selection, targets, [SQUARE])
