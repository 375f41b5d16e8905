"""What the `bench` command multiplies: built-in random weights, or a model's own."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

import pykernels as pk
from pykernels.cli import model as models
from pykernels.cli.timing import ROTATION_BYTES
from pykernels.cli.weights import STANDARD_SHAPES, Shape, check_shape, random_weight

_USUAL_FORMATS = ("BF16", "F16", "F8_E4M3", "Q8_0", "Q4_K", "NBITS4")


@dataclass(frozen=True)
class Workload:
    format: str
    shape: Shape
    # Yields as many packed copies as are asked of it.
    copies: Callable[[], Iterator[pk.Weight]]
    rotation_bytes: int = ROTATION_BYTES
    per_token: int = 0


def built_in_workloads(formats: Collection[str], shapes: Collection[Shape]) -> list[Workload]:
    workloads = [
        Workload(name, shape, partial(_random_copies, name, shape))
        for name in dict.fromkeys(formats or _USUAL_FORMATS)
        for shape in dict.fromkeys(shapes or STANDARD_SHAPES)
    ]
    for workload in workloads:
        check_shape(workload.format, workload.shape)
    return workloads


def model_workloads(model: pk.Checkpoint, formats: Collection[str], shapes: Collection[Shape]) -> list[Workload]:
    kinds = models.kinds(model)
    # A model that fits in the caches is timed in them, as it would run.
    rotation_bytes = min(ROTATION_BYTES, sum(tensor.nbytes for kind in kinds for tensor in kind.tensors))
    return [
        Workload(kind.format, kind.shape, partial(_model_copies, model, kind), rotation_bytes, kind.per_token)
        for kind in kinds
        if (not formats or kind.format in formats) and (not shapes or kind.shape in shapes)
    ]


def _random_copies(format_name: str, shape: Shape) -> Iterator[pk.Weight]:
    stored = random_weight(format_name, shape)
    while True:
        yield stored.pack()


def _model_copies(model: pk.Checkpoint, kind: models.Kind) -> Iterator[pk.Weight]:
    for index, tensor in enumerate(itertools.cycle(kind.tensors)):
        yield models.pack(model, tensor, index)
