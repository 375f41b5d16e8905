"""One figure, held to its target."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """`value` is None if it could not be measured, and `goal` if the figure is only reported."""

    target: str
    case: str
    value: float | None
    goal: float | None = None
    unit: str = "x"
    at_most: bool = False
    # Why a miss does not count.
    waiver: str | None = None
    # The rest is for a timed product.
    format: str | None = None
    m: int | None = None
    seconds: float | None = None
    error: float | None = None
    share_of_roofline: float | None = None
    rival: str | None = None
    rival_seconds: float | None = None
    rival_error: float | None = None

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        if self.goal is None:
            return ""
        if self.value <= self.goal if self.at_most else self.value >= self.goal:
            return "pass"
        return "waived" if self.waiver else "miss"
