"""Which cells to run."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from pykernels.cli.weights import Shape


@dataclass(frozen=True)
class Selection:
    """An empty filter lets everything through."""

    only_formats: Collection[str] = ()
    only_shapes: Collection[Shape] = ()
    only_rows: Collection[int] = ()
    seed: int = 0
    sweep_seconds: float = 120

    def has_format(self, name: str) -> bool:
        return not self.only_formats or name in self.only_formats

    def formats(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.has_format(name)]

    def shapes(self, usual: Iterable[Shape]) -> list[Shape]:
        """The shapes asked for, which may be outside the usual ones."""
        return list(self.only_shapes or usual)

    def rows(self, usual: Iterable[int]) -> list[int]:
        """The row counts asked for. One without a target is timed all the same."""
        return sorted(set(self.only_rows or usual))
