"""A seeded random walk over formats, shapes and set-ups, in search of slow cells."""

from __future__ import annotations

import math
import random
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from bench.check import Check
from bench.lab import Lab
from bench.report import SWEEP_CELLS
from bench.selection import Selection
from bench.suites.comparison import Target
from bench.suites.products import entries
from bench.trial import (
    GGML,
    GGML_REPACKED,
    NUMPY,
    ORT_FLOAT,
    ORT_INT8,
    ORT_LUT,
    OURS,
    PYTORCH,
    Entry,
    Measurement,
    Setting,
    Trial,
    Width,
)
from pykernels.cli.weights import FLOAT_TYPES, FORMATS, GGUF_BLOCKS, Shape, k_multiple

SUMMARY = "Sweep summary"

_MOST_ROWS = 2048
_LONGEST_SIDE = 150_000
_MOST_VALUES = 90_000_000
_MOST_FLOPS = 6e9
_MOST_ROW_VALUES = 16_000_000
# A weight with fewer values would need too many copies to come from DRAM.
_LEAST_DRAM_VALUES = 1 << 20
_LARGE_VALUES = 4 << 20
_LEAST_SECONDS = 50e-6
_SAMPLE_SECONDS = 0.005
_ROW_COUNTS_PER_WEIGHT = 3
_MODEL_SHAPES = [(576, 192), (576, 1536), (1536, 576), (768, 3072), (896, 4864), (4096, 1024), (4096, 14336)]
_VOCABULARY_HEADS = [(512, 32000), (576, 49152), (768, 50257), (512, 150_000)]


@dataclass(frozen=True)
class Draw:
    """One weight in one set-up, and the row counts to time on it."""

    format: str
    shape: Shape
    rows: tuple[int, ...]
    width: Width
    setting: Setting

    def __str__(self) -> str:
        memory, caller = "cache" if self.setting.cached else "DRAM", "Java" if self.setting.looped else "Python"
        return f"{self.shape} {memory} t={self.setting.threads} {self.width} {caller}"

    def trial(self, m: int, entry: Entry | None = None) -> Trial:
        return Trial(entry or Entry(replace(OURS, width=self.width), self.format), self.shape, m, self.setting)

    def peers(self) -> list[Entry]:
        """Peers of equal vector width. Only NumPy and PyTorch can be held to AVX2 without another build."""
        numpy, pytorch = (replace(peer, width=self.width) for peer in (NUMPY, PYTORCH))
        peers = entries("F32", numpy)
        if self.format in ("F32", "F16", "BF16"):
            peers += entries(self.format, pytorch)
        if self.width == "full" and self.format in (*GGUF_BLOCKS, "F32", "F16", "BF16"):
            peers += entries(self.format, GGML, GGML_REPACKED)
        elif self.width == "full" and self.format not in FLOAT_TYPES:
            peers += entries(self.format, ORT_FLOAT, ORT_INT8, ORT_LUT)
        return peers


def _log_uniform(rng: random.Random, most: float) -> int:
    return round(math.exp(rng.uniform(0, math.log(max(1, most)))))


def _next_prime(value: int) -> int:
    while value < 2 or any(value % divisor == 0 for divisor in range(2, math.isqrt(value) + 1)):
        value += 1
    return value


def _draw_shape(rng: random.Random, multiple: int) -> Shape:
    while True:
        k, n = _log_uniform(rng, _LONGEST_SIDE), _log_uniform(rng, _LONGEST_SIDE)
        wide = rng.randint(512, 8192), rng.randint(512, 8192)
        k, n = rng.choice(
            [
                (k, n),
                (k, rng.randint(1, 32)),
                wide,
                (_next_prime(wide[0]), _next_prime(n)),
                rng.choice(_MODEL_SHAPES),
                rng.choice(_MODEL_SHAPES + _VOCABULARY_HEADS),
            ]
        )
        shape = Shape(math.ceil(k / multiple) * multiple, n)
        if shape.k * shape.n <= _MOST_VALUES:
            return shape


def draws(selection: Selection, threads: int) -> Iterator[Draw]:
    """An endless series that depends only on its arguments. Every format comes up before any comes again."""
    rng, formats = random.Random(selection.seed), selection.formats(FORMATS)
    while True:
        for name in rng.sample(formats, len(formats)):
            k, n = rng.choice(selection.shapes([_draw_shape(rng, k_multiple(name))]))
            shape = Shape(math.ceil(k / k_multiple(name)) * k_multiple(name), n)
            most_rows = min(_MOST_ROWS, _MOST_FLOPS / (2 * k * n), _MOST_ROW_VALUES / max(k, n))
            rows = selection.rows(_log_uniform(rng, most_rows) for _ in range(_ROW_COUNTS_PER_WEIGHT))
            cached = k * n < _LEAST_DRAM_VALUES or (k * n < _LARGE_VALUES and rng.random() < 0.5)
            setting = Setting(rng.choice((1, threads)), cached, looped=rng.random() < 0.5)
            yield Draw(name, shape, tuple(rows), rng.choice(("full", "full", "avx2")), setting)


@dataclass(frozen=True)
class _Cell:
    against_fastest: Check
    against_float32: Check
    step: float | None
    roofline_goal: tuple[str, float] | None


def _roofline_goal(ours: Measurement) -> tuple[str, float] | None:
    trial = ours.trial
    values = trial.shape.k * trial.shape.n
    if values < _LARGE_VALUES or min(trial.shape) < 512:
        return None
    if trial.m == 1:
        is_wide = trial.entry.format in (*FLOAT_TYPES, "NBITS8", "Q8_0")
        return ("m = 1, 8 bits or more", 0.9) if is_wide else None
    return ("m >= 128", 0.85) if trial.m >= 128 else ("1 < m < 128", 0.65)


def step_at(m: int, found: Mapping[Trial, Measurement]) -> float | None:
    """Our time for m rows, over the better of m + 1 rows and two calls on half each."""
    seconds = {trial.m: each.seconds for trial, each in found.items() if trial.entry.contender.is_ours}
    if not seconds.keys() >= _neighbours(m):
        return None
    halves = seconds[m // 2] + seconds[m - m // 2] if m > 1 else math.inf
    return seconds[m] / min(seconds[m + 1], halves)


def _neighbours(m: int) -> set[int]:
    return {m, m + 1, m // 2, m - m // 2} - {0}


def _measure(lab: Lab, draw: Draw, m: int) -> _Cell | None:
    trial, peers = draw.trial(m), draw.peers()
    ours = [draw.trial(rows) for rows in sorted(_neighbours(m))]
    found = lab.measure(ours + [draw.trial(m, peer) for peer in peers], _SAMPLE_SECONDS)
    if trial not in found:
        return None
    fastest = Target(SWEEP_CELLS, trial.entry, peers, {}).judge(lab, trial, found, str(draw))
    if found[trial].seconds >= _LEAST_SECONDS:
        rounds_to_int8 = any(str(peer) == fastest.rival and peer.activations == "int8" for peer in peers)
        fastest = replace(fastest, goal=0.7 if rounds_to_int8 and m > 16 else 0.8)
    float32_peers = [peer for peer in peers if peer.activations == "float32"]
    exact = Target(SWEEP_CELLS, trial.entry, float32_peers, {}).judge(lab, trial, found)
    return _Cell(fastest, exact, step_at(m, found), _roofline_goal(found[trial]))


def _geometric_mean(checks: Iterable[Check]) -> float | None:
    values = [check.value for check in checks if check.value]
    return statistics.geometric_mean(values) if values else None


def _summary(cells: list[_Cell]) -> Iterator[Check]:
    timed = [cell for cell in cells if cell.against_fastest.goal]
    misses = sum(cell.against_fastest.verdict == "miss" for cell in timed)
    yield Check(
        SUMMARY, f"of {len(timed)} cells of 50 µs or more, those under their floor", misses, 0, "", at_most=True
    )
    yield Check(SUMMARY, "geometric mean, fastest peer", _geometric_mean(cell.against_fastest for cell in timed), 1.3)
    yield Check(SUMMARY, "geometric mean, float32 peers", _geometric_mean(cell.against_float32 for cell in timed), 2)
    for kind, goal in sorted({cell.roofline_goal for cell in cells if cell.roofline_goal}):
        shares = [c.against_fastest.share_of_roofline or 0 for c in cells if c.roofline_goal == (kind, goal)]
        for name, pick in (("least", min), ("median", statistics.median)):
            case = f"{name} share of the roofline in {len(shares)} large cells, {kind}"
            yield Check(SUMMARY, case, 100 * pick(shares), 100 * goal, "%")
    steps = [(cell.step, cell.against_fastest) for cell in cells if cell.step]
    uneven = sorted((pair for pair in steps if pair[0] > 1.1), key=lambda pair: -pair[0])
    yield Check(SUMMARY, f"of {len(steps)} cells, those uneven in m", len(uneven), 0, "", at_most=True)
    for step, check in uneven:
        case = f"{check.format} m={check.m} {check.case}"
        yield Check("Time of m rows over m + 1 rows or two halves", case, step, 1.1, at_most=True)


def sweep(lab: Lab, selection: Selection) -> Iterator[Check]:
    """Random cells for `--seconds`, ranked by the fastest peer and by share of the roofline."""
    deadline = time.monotonic() + selection.sweep_seconds
    cells: list[_Cell] = []
    for draw in draws(selection, lab.threads):
        lab.announce(f"sweep {draw.format} {draw}")
        cells += filter(None, (_measure(lab, draw, m) for m in draw.rows if time.monotonic() < deadline))
        lab.clear()
        if time.monotonic() > deadline:
            break
    yield from (cell.against_fastest for cell in cells)
    yield from _summary(cells)
