"""The commands about the JVM: `info` and `fetch-jdk`."""

from __future__ import annotations

import argparse
from dataclasses import asdict

import pykernels as pk
from pykernels import _toolchain
from pykernels.cli import terminal


def show_info(arguments: argparse.Namespace) -> None:
    """Say what this JVM and CPU will run, and how to fix a fallback."""
    info, jdk = pk.info(), _toolchain.require_jdk()
    if arguments.json:
        terminal.print_json(asdict(info) | {"jdk": str(jdk)})
        return
    facts = {
        "JVM": info.jvm,
        "JDK": str(jdk),
        "Kernels": f"{info.vector_bits}-bit vectors" if info.vector_bits else "scalar",
        "Hardware FMA": "yes" if info.hardware_fma else "no",
        "Threads": str(info.threads),
        "Fallback": info.fallback or "none",
        "Remedy": info.remedy,
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:14}{terminal.printable(fact)}")


def fetch_jdk(arguments: argparse.Namespace) -> None:
    """Download a JDK from conda-forge into the user's cache, where later runs find it."""
    jdk = str(_toolchain.fetch_jdk())
    if arguments.json:
        terminal.print_json({"jdk": jdk})
    else:
        print(terminal.printable(jdk))
