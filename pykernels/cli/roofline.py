"""The fastest that this machine could run a product."""

from __future__ import annotations

from dataclasses import dataclass

from pykernels._jvm import calls_java, java_class

_PROBES = "dev.narrowmul.bridge.Roofline"


@dataclass(frozen=True)
class Limits:
    bytes_per_second: float
    flops_per_second: float

    def least_seconds(self, weight_bytes: int, flops: int) -> float:
        """The time to read the weight or to do the arithmetic, whichever is longer."""
        return max(weight_bytes / self.bytes_per_second, flops / self.flops_per_second)

    def __str__(self) -> str:
        return f"{self.bytes_per_second / 1e9:.0f} GB/s from memory, {self.flops_per_second / 1e9:.0f} GFLOP/s"


@calls_java
def read_rate(working_set_bytes: int, threads: int, seconds: float = 1.5) -> float:
    return float(java_class(_PROBES).readRate(working_set_bytes, threads, seconds))


@calls_java
def flop_rate(threads: int, seconds: float = 0.7) -> float:
    return float(java_class(_PROBES).flopRate(threads, seconds))
