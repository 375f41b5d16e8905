"""The Java side of the comparisons, in `bench/harness`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import jpype

from pykernels._toolchain import require_jdk, run_gradle

_HARNESS = Path(__file__).parent / "harness"
_JAVAC_FLAGS = ("--add-modules=jdk.incubator.vector", "-Xlint:-incubating", "-proc:none")
PEER_JARS = _HARNESS / "build/peers"


def fetch_peers() -> None:
    """Has Gradle put the JVM peers into `PEER_JARS`, unless they are there."""
    if not any(PEER_JARS.glob("*.jar")) and run_gradle(
        _HARNESS.parents[1], ["--quiet", "--no-daemon", ":harness:peerJars"], stdout=sys.stderr.fileno()
    ):
        raise RuntimeError("Gradle could not fetch the JVM peers")


@cache
def harness_class(name: str, jars: Path) -> Any:
    """Compiles one class against the jars in use, and loads it. Gradle would leave a daemon busy during timings."""
    source = _HARNESS / f"src/main/java/dev/narrowmul/bench/{name}.java"
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run(
            [require_jdk() / "bin/javac", *_JAVAC_FLAGS, "-cp", jars / "*", "-d", classes, source], check=True
        )
        jpype.addClassPath(classes)
        return jpype.JClass(f"dev.narrowmul.bench.{name}")
