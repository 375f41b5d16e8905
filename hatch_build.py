"""Builds the jars that the wheel carries."""

import os
import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JarsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" and os.environ.get("NARROWMUL_LAUNCHER"):
            return  # ./run builds the jars itself, where the user sees the progress.
        root = Path(self.root)
        # Loaded by path: importing the package would need its runtime dependencies.
        toolchain = runpy.run_path(str(root / "pykernels" / "_toolchain.py"))
        if toolchain["run_gradle"](root, ["--no-daemon", ":bridge:pythonJars"]) != 0:
            raise RuntimeError("Gradle could not build the jars; its messages are above")
