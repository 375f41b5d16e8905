"""Options that the `bench` command and the comparisons with peers share."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from pykernels.cli.weights import FORMATS, Shape


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def output_path(text: str) -> Path:
    """Refuses now what would otherwise fail after all the timing."""
    path = Path(text).expanduser()
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist")
    return path


def plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{text} should end in .png, .svg or .pdf")
    return output_path(text)


def add_filters(parser: argparse.ArgumentParser) -> None:
    """Each takes a list with commas, and may be repeated."""
    parser.add_argument("--format", action="extend", type=_formats, metavar="LIST", help="formats, such as BF16,Q4_K")
    parser.add_argument("--shape", action="extend", type=_shapes, metavar="LIST", help="KxN, such as 4096x11008")
    parser.add_argument("-m", "--rows", action="extend", type=_rows, metavar="LIST", help="rows of x, such as 1,16")
    parser.add_argument("--threads", type=positive, metavar="N", help="default: one for each available core")


def _formats(text: str) -> list[str]:
    names = text.upper().split(",")
    for name in names:
        if name not in FORMATS:
            raise argparse.ArgumentTypeError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
    return names


def _shapes(text: str) -> list[Shape]:
    shapes = []
    for item in text.split(","):
        if not (match := re.fullmatch(r"(\d+)[xX](\d+)", item)):
            raise argparse.ArgumentTypeError(f"expected KxN, such as 4096x11008, not {item!r}")
        shapes.append(Shape(*map(positive, match.groups())))
    return shapes


def _rows(text: str) -> list[int]:
    return [positive(item) for item in text.split(",")]
