"""The `inspect` command."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import Any

import pykernels as pk
from pykernels.cli import terminal
from pykernels.cli.model import is_weight
from pykernels.cli.weights import STANDARD_ROWS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=".safetensors, a folder of shards, .gguf or .onnx")


def run(arguments: argparse.Namespace) -> None:
    """List a model's tensors with their formats, sizes and routes."""
    with pk.load(arguments.model) as model:
        tensors = [_describe(model, tensor) for tensor in model.tensors.values()]
    if arguments.json:
        terminal.print_json({"model": str(arguments.model), "tensors": tensors})
        return
    console = terminal.console()
    rows = (
        (each["name"], each["type"], " x ".join(map(str, each["shape"])), terminal.size(each["bytes"]), _routes(each))
        for each in tensors
    )
    routes = f"route at m = {', '.join(map(str, STANDARD_ROWS))}"
    terminal.print_table(console, ("tensor", "type", ">shape", ">size", routes), rows)
    console.print()
    terminal.print_table(console, ("type", ">tensors", ">values", ">size"), _totals(tensors))


def _describe(model: pk.Checkpoint, tensor: pk.TensorInfo) -> dict[str, Any]:
    routes = None
    if is_weight(model, tensor):
        routes = {str(m): pk.explain((m, tensor.weight_shape[1]), tensor).route for m in STANDARD_ROWS}
    return {
        "name": tensor.name,
        "type": tensor.type,
        "format": tensor.format,
        "shape": tensor.shape,
        "bytes": tensor.nbytes,
        "routes": routes,
    }


def _routes(tensor: dict[str, Any]) -> str:
    if tensor["routes"]:
        return " ".join(tensor["routes"].values())
    return "unsupported type" if tensor["format"] is None and len(tensor["shape"]) == 2 else ""


def _totals(tensors: list[dict[str, Any]]) -> list[tuple[object, ...]]:
    groups = [
        (name, [each for each in tensors if each["type"] == name]) for name in dict.fromkeys(t["type"] for t in tensors)
    ]
    return [
        (
            name,
            len(group),
            f"{sum(math.prod(each['shape']) for each in group):,}",
            terminal.size(sum(each["bytes"] for each in group)),
        )
        for name, group in [*groups, ("all", tensors)]
    ]
