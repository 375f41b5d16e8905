"""The headline plot: each format's speed over its fastest native peer."""

from __future__ import annotations

import statistics
from pathlib import Path

from bench.report import Report
from bench.suites.products import AGAINST_GGML, AGAINST_LUT, AGAINST_ORT, AGAINST_SAME_FORMAT
from pykernels.cli.plot import Bar, save_speedups

_PEERS = {
    AGAINST_SAME_FORMAT: "ggml or PyTorch",
    AGAINST_ORT: "ONNX Runtime",
    AGAINST_LUT: "ONNX Runtime",
    AGAINST_GGML: "ggml",
}


def save(report: Report, path: Path) -> None:
    ratios: dict[tuple[str, str, int], list[float]] = {}
    for check in report.checks:
        if check.target in _PEERS and check.value and check.format and check.m:
            ratios.setdefault((check.format, f"against {_PEERS[check.target]}", check.m), []).append(check.value)
    if not ratios:
        raise ValueError("nothing to plot: run the floats, nbits or gguf suite")
    bars = [Bar(name, peer, m, statistics.geometric_mean(values)) for (name, peer, m), values in ratios.items()]
    note = (
        f"{report.machine['CPU']}, threads: {report.machine['threads']}. Weights from DRAM; geometric mean over shapes."
    )
    save_speedups(bars, "Narrowmul's speed over the fastest native peer (right of the line is faster)", note, path)
