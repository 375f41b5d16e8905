"""Bar charts of speed over another library. Needs matplotlib."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Patch

_COLOURS = ("#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#d55e00")


class Bar(NamedTuple):
    label: str
    group: str
    m: int
    speedup: float


def save_speedups(bars: Sequence[Bar], title: str, note: str, path: Path) -> None:
    """A panel for each m, a row for each label and a colour for each group."""
    labels, groups = list(dict.fromkeys(bar.label for bar in bars)), list(dict.fromkeys(bar.group for bar in bars))
    colours = {group: _COLOURS[index % len(_COLOURS)] for index, group in enumerate(groups)}
    row_counts = sorted({bar.m for bar in bars})
    figure = Figure(figsize=(max(8, 2 + 2 * len(row_counts)), 1.7 + 0.24 * len(labels)), layout="constrained")
    panels = figure.subplots(1, len(row_counts), sharey=True, squeeze=False)[0]
    for panel, m in zip(panels, row_counts, strict=True):
        shown = [bar for bar in bars if bar.m == m]
        speedups = [bar.speedup for bar in shown]
        drawn = panel.barh(
            [labels.index(bar.label) for bar in shown], speedups, color=[colours[bar.group] for bar in shown]
        )
        panel.bar_label(drawn, fmt="%.2fx", padding=2, fontsize=8, bbox={"color": "white", "pad": 0})
        panel.axvline(1, color="#333333", linewidth=0.8)
        panel.set_title("1 row" if m == 1 else f"{m} rows", fontsize=10, loc="left")
        panel.set_xlim(0, 1.25 * max(1, *(bar.speedup for bar in bars)))
        panel.set_xticks([1], ["1x"])
        panel.spines[:].set_visible(False)
        panel.tick_params(length=0, labelsize=9)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    figure.suptitle(title, fontweight="bold", fontsize=11)
    keys = [Patch(color=colour, label=group) for group, colour in colours.items()]
    figure.legend(
        handles=keys, title=note, title_fontsize=8, fontsize=9, loc="outside lower center", ncols=6, frameon=False
    )
    figure.savefig(path, dpi=150)
