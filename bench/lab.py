"""Times trials against each other fairly: a process for each library, one running at a time, in turns."""

from __future__ import annotations

import os
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from bench import station
from bench.libraries import narrowmul
from bench.trial import OURS, Contender, Measurement, Trial, UnsupportedError, Width
from bench.worker import Worker, WorkerError
from pykernels.cli import roofline
from pykernels.cli.roofline import Limits
from pykernels.cli.timing import ROTATION_BYTES

_AVX2_PEERS = {
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# These size their thread pool once for the life of a process.
_FIXED_POOLS = ("onnx_runtime", "jlama")
# A peer that needs this long for one call is timed once.
_HOPELESS_SECONDS = 0.4
_CACHE_PROBE_SECONDS = 0.15


@dataclass(frozen=True)
class Effort:
    rounds: int = 3
    sample_seconds: float = 0.015
    rotation_bytes: int = ROTATION_BYTES


def environment(contender: Contender) -> dict[str, str]:
    # Settings that hold OpenBLAS to an old CPU would flatter us.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return variables | (_AVX2_PEERS if contender.width == "avx2" else {})


class Lab:
    def __init__(self, threads: int, effort: Effort, announce: Callable[[str], object]) -> None:
        self.threads = threads
        self.effort = effort
        self.announce = announce
        self.measurements: list[Measurement] = []
        self.problems: dict[Trial, str] = {}
        self._workers: dict[tuple[str, Width, int], Worker] = {}
        self._read_rates: dict[tuple[Width, int, int], float] = {}
        self._flop_rates: dict[tuple[Width, int], float] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def worker(self, contender: Contender = OURS, threads: int = 0) -> Worker:
        key = (contender.library, contender.width, threads if contender.library in _FIXED_POOLS else 0)
        if key not in self._workers or not self._workers[key].is_alive:
            self._workers[key] = Worker(environment(contender))
            if contender.is_ours:
                self._workers[key].call(narrowmul.start_jvm, contender.width)
        return self._workers[key]

    def limits(self, width: Width = "full", threads: int = 0, cached_bytes: int = 0) -> Limits:
        """This machine's limits, for weights from DRAM or for a working set of `cached_bytes`."""
        width, threads = "full" if width == "scalar" else width, threads or self.threads
        worker = self.worker(replace(OURS, width=width))
        if (width, threads) not in self._flop_rates:
            self._flop_rates[width, threads] = worker.call(roofline.flop_rate, threads)
            self._read_rates[width, threads, 0] = worker.call(roofline.read_rate, ROTATION_BYTES, threads)
        size = 1 << (cached_bytes.bit_length() - 1) if cached_bytes else 0
        if (width, threads, size) not in self._read_rates:
            rate = worker.call(roofline.read_rate, size, threads, _CACHE_PROBE_SECONDS)
            self._read_rates[width, threads, size] = rate
        return Limits(self._read_rates[width, threads, size], self._flop_rates[width, threads])

    def limits_for(self, measurement: Measurement) -> Limits:
        trial = measurement.trial
        cached_bytes = measurement.weight_bytes if trial.setting.cached else 0
        return self.limits(trial.entry.contender.width, trial.setting.threads, cached_bytes)

    def share_of_roofline(self, measurement: Measurement) -> float:
        least = self.limits_for(measurement).least_seconds(measurement.weight_bytes, measurement.trial.flops)
        return least / measurement.seconds

    def measure(self, trials: Iterable[Trial], sample_seconds: float | None = None) -> dict[Trial, Measurement]:
        """Times the trials in turns. One that is unsupported, fails or gives a wrong result is left out."""
        prepared = {}
        for trial in self._load(list(dict.fromkeys(trials))):
            try:
                ready = self._worker_of(trial).call(station.prepare, trial)
            except WorkerError as error:
                self.problems[trial] = str(error)
                continue
            if ready.error <= trial.entry.tolerance:
                prepared[trial] = ready
            else:
                self.problems[trial] = f"wrong result, with an error of {ready.error:.1e}"
        samples = self._take_turns(prepared, sample_seconds or self.effort.sample_seconds)
        found = {
            trial: Measurement(trial, statistics.median(times), prepared[trial].error, prepared[trial].weight_bytes)
            for trial, times in samples.items()
        }
        self.measurements += found.values()
        return found

    def clear(self) -> None:
        """Drops every loaded weight."""
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(lambda each: each.call(station.clear), (w for w in self._workers.values() if w.is_alive)))

    def _worker_of(self, trial: Trial) -> Worker:
        return self.worker(trial.entry.contender, trial.setting.threads)

    def _load(self, trials: list[Trial]) -> list[Trial]:
        """Loads the weights, in several processes at once since nothing is being timed."""
        queues = defaultdict(list)
        for trial in trials:
            queues[self._worker_of(trial)].append(trial)
        loaded = set()

        def load_all(worker: Worker) -> None:
            for trial in queues[worker]:
                try:
                    worker.call(station.load, trial, self.effort.rotation_bytes)
                    loaded.add(trial)
                except UnsupportedError:
                    pass
                except WorkerError as error:
                    self.problems[trial] = str(error)

        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(load_all, queues))
        return [trial for trial in trials if trial in loaded]

    def _take_turns(self, prepared: dict[Trial, station.Prepared], seconds: float) -> dict[Trial, list[float]]:
        samples = {
            trial: [ready.seconds] if ready.seconds > _HOPELESS_SECONDS and not trial.entry.contender.is_ours else []
            for trial, ready in prepared.items()
        }
        order = [trial for trial, times in samples.items() if not times]
        for _ in range(self.effort.rounds):
            for trial in order:
                try:
                    samples[trial].append(self._worker_of(trial).call(station.sample, trial, seconds))
                except WorkerError as error:
                    self.problems.setdefault(trial, str(error))
            order.reverse()
        return {trial: times for trial, times in samples.items() if times}
