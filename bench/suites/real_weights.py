"""Real BF16 weights, whose few exponents random ones do not imitate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from huggingface_hub import hf_hub_download

import pykernels as pk
from bench.check import Check
from bench.lab import Lab
from bench.selection import Selection
from bench.suites.comparison import Target, compare
from bench.suites.products import entries
from bench.trial import GGML, GGML_REPACKED, OURS, Entry, Setting, Tensor
from pykernels.cli.weights import Shape

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _survey(path: str) -> tuple[float, dict[Shape, list[str]]]:
    """Packed bytes over stored bytes, and the matrices of each shape."""
    names: dict[Shape, list[str]] = {}
    with pk.load(path) as model:
        for name, weight in model.items():
            names.setdefault(Shape(k=weight.shape[1], n=weight.shape[0]), []).append(name)
        return sum(model[name].nbytes for name in model) / sum(model.tensors[name].nbytes for name in model), names


def real_weights(lab: Lab, selection: Selection) -> Iterator[Check]:
    """SmolLM2's BF16 matrices: their packed size, and their speed against ggml."""
    if not selection.has_format("BF16"):
        return
    lab.announce(_MODEL)
    path = hf_hub_download(_MODEL, "model.safetensors")
    size, names = lab.worker().call(_survey, path)
    yield Check("SmolLM2's BF16 weights", "packed bytes over stored bytes", size, 0.8, at_most=True)
    peers = entries("BF16", GGML, GGML_REPACKED)
    target = Target("SmolLM2's BF16 weights against ggml", Entry(OURS, "BF16"), peers, {1: 1.6, 256: None})
    for shape, same_shape in names.items():
        if shape in selection.shapes(names):
            setting = Setting(lab.threads, looped=True, tensor=Tensor(path, same_shape[len(same_shape) // 2]))
            yield from compare(lab, replace(selection, only_shapes=[shape]), [target], setting=setting)
