"""Runs targets of the kind "this many times as fast as the fastest of those"."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bench.check import Check
from bench.lab import Lab
from bench.selection import Selection
from bench.trial import Entry, Measurement, Setting, Trial
from pykernels.cli.weights import STANDARD_SHAPES, Shape

Waiver = Callable[[Lab, Measurement, Measurement], str | None]


@dataclass(frozen=True)
class Target:
    """The fastest rival's time over ours must reach `goals[m]`. For a `cost`, ours over theirs must stay within it."""

    title: str
    ours: Entry
    rivals: Sequence[Entry]
    goals: Mapping[int, float | None]
    cost: bool = False
    waiver: Waiver | None = None

    def judge(self, lab: Lab, trial: Trial, found: Mapping[Trial, Measurement], case: str | None = None) -> Check:
        """The check for our `trial`, from the measurements of one turn."""
        ours = found.get(trial)
        timed = (found.get(Trial(rival, trial.shape, trial.m, trial.setting)) for rival in self.rivals)
        rival = min(filter(None, timed), key=lambda each: each.seconds, default=None)
        ratio = waiver = None
        if ours and rival:
            ratio = ours.seconds / rival.seconds if self.cost else rival.seconds / ours.seconds
            waiver = self.waiver(lab, ours, rival) if self.waiver else None
        return Check(
            self.title,
            case or str(trial.shape),
            ratio,
            self.goals.get(trial.m),
            at_most=self.cost,
            waiver=waiver,
            format=self.ours.format,
            m=trial.m,
            seconds=ours.seconds if ours else None,
            error=ours.error if ours else None,
            share_of_roofline=lab.share_of_roofline(ours) if ours else None,
            rival=str(rival.trial.entry) if rival else None,
            rival_seconds=rival.seconds if rival else None,
            rival_error=rival.error if rival else None,
        )


def compare(
    lab: Lab,
    selection: Selection,
    targets: Iterable[Target],
    shapes: Iterable[Shape] = STANDARD_SHAPES,
    setting: Setting | None = None,
) -> Iterator[Check]:
    """Runs targets that share weights: each weight is loaded once for a shape, and serves every m."""
    chosen = [target for target in targets if selection.has_format(target.ours.format)]
    if not chosen:
        return
    setting = setting or Setting(lab.threads)
    for shape in selection.shapes(shapes):
        lab.announce(f"{', '.join(dict.fromkeys(target.ours.format for target in chosen))} {shape}")
        usual_rows = {m for target in chosen for m in target.goals}
        for m in selection.rows(usual_rows):
            due = [target for target in chosen if m in target.goals or m not in usual_rows]
            found = lab.measure(Trial(entry, shape, m, setting) for each in due for entry in (each.ours, *each.rivals))
            yield from (target.judge(lab, Trial(target.ours, shape, m, setting), found) for target in due)
        lab.clear()
