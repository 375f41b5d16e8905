"""The targets for everything but large products: codecs, a tiny call, packing and new scales."""

from __future__ import annotations

import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import pykernels as pk
from bench.check import Check
from bench.lab import Lab
from bench.libraries import narrowmul
from bench.selection import Selection
from bench.suites.products import SQUARE
from pykernels.cli.timing import Stopwatch, await_idle, run_until_compiled
from pykernels.cli.weights import FLOAT_TYPES, FORMATS, Shape, random_activations, random_weight

_CODEC_VALUES = 16 << 20
_TINY = Shape(32, 32)


def _seconds(call: Callable[[], object], warm_up: float = 0.1) -> float:
    stopwatch = Stopwatch([call])
    stopwatch.sample(warm_up)
    await_idle()
    return statistics.median(stopwatch.sample(0.02) for _ in range(3))


def _codec_speedups(format_name: str) -> dict[str, float]:
    """NumPy's time over ours. Both allocate their result."""
    dtype, floats = FLOAT_TYPES[format_name], random_activations(_CODEC_VALUES // 4096, 4096).ravel()
    narrow = floats.astype(dtype)
    pairs = {
        "decode": (partial(narrow.astype, np.float32), partial(pk.decode, narrow)),
        "encode": (partial(floats.astype, dtype), partial(pk.encode, floats, dtype)),
    }
    for name, (theirs, ours) in pairs.items():
        np.testing.assert_array_equal(ours().view(np.uint8), theirs().view(np.uint8), err_msg=name)
        run_until_compiled(Stopwatch([ours]))
    return {name: _seconds(theirs, 0) / _seconds(ours, 0.3) for name, (theirs, ours) in pairs.items()}


def _half_decoder_rates() -> dict[str, float]:
    halves = random_activations(1, 8192).astype(np.float16).ravel()
    rates = {}
    for name, (decode, floats) in narrowmul.half_decoders(halves, repeats := 100).items():
        run_until_compiled(Stopwatch([decode]))
        rates[name] = repeats * len(halves) / _seconds(decode)
        np.testing.assert_array_equal(floats, halves.astype(np.float32), err_msg=name)
    return rates


def _tiny_call() -> tuple[float, float]:
    """Seconds for a call from Python, and bytes allocated by a call in Java."""
    weight, x = random_weight("BF16", _TINY).pack(), random_activations(1, _TINY.k)
    seconds = _seconds(partial(pk.linear, x, weight, None, np.empty((1, _TINY.n), np.float32)), 1.0)
    return seconds, narrowmul.bytes_allocated_per_call(weight, x)


def _packing_rate(format_name: str) -> float:
    """Bytes for each second of processor time, which is fair however many threads do the packing."""
    stored = random_weight(format_name, SQUARE)
    stopwatch = Stopwatch([lambda: stored.pack().close()])
    stopwatch.sample(0.6)
    await_idle()
    times = timeit.repeat(partial(stopwatch.sample, 0), timer=time.process_time, number=1, repeat=5)
    return stored.nbytes / statistics.median(times)


def _with_scales_seconds() -> float:
    stored = random_weight("NBITS4", SQUARE)
    weight = stored.pack()
    assert stored.scales is not None
    rescale = partial(weight.with_scales, stored.scales)
    return _seconds(lambda: rescale().close(), 0.3)


def codecs(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Bulk decoding and encoding against NumPy and ml_dtypes, and the three FP16 decoders."""
    for name in selection.formats(("F16", "BF16", "F8_E4M3", "F8_E5M2")):
        lab.announce(f"{name} codecs")
        for direction, speedup in lab.worker().call(_codec_speedups, name).items():
            yield Check("16M values against NumPy", f"{name} {direction}", speedup, 4 if name == "F16" else None)
    if selection.has_format("F16"):
        for decoder, rate in lab.worker().call(_half_decoder_rates).items():
            yield Check("FP16 decoders, on one core and in cache", decoder, rate / 1e9, unit="G values/s")


def calls(lab: Lab, selection: Selection) -> Iterator[Check]:
    """A tiny call, and `with_scales`."""
    lab.announce("small calls")
    if selection.has_format("BF16"):
        seconds, allocated = lab.worker().call(_tiny_call)
        yield Check("Small calls", f"BF16 {_TINY} from Python", seconds * 1e6, 8, "µs", at_most=True)
        yield Check("Small calls", "allocated by a warm Java call", allocated, 0, "bytes", at_most=True)
    if selection.has_format("NBITS4"):
        seconds = lab.worker().call(_with_scales_seconds)
        yield Check("Small calls", f"with_scales, NBITS4 {SQUARE}", seconds * 1e3, 1, "ms", at_most=True)


def packing(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Stored bytes packed in a second. The target is for the float formats."""
    lab.announce("packing")
    for name in selection.formats(FORMATS):
        rate = lab.worker().call(_packing_rate, name)
        yield Check(f"Packing {SQUARE}, for each core", name, rate / 1e9, 1 if name in FLOAT_TYPES else None, "GB/s")
