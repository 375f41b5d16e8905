"""Opens a model with the reader for its kind of file."""

import os
from pathlib import Path

from pykernels._checkpoint import Checkpoint
from pykernels._java_reader import JavaReader
from pykernels._jvm import calls_java


@calls_java
def load(path: str | os.PathLike[str]) -> Checkpoint:
    """Opens a .safetensors file, a folder of shards or their index, a .gguf file or an .onnx model."""
    file = Path(path)
    file.stat()  # a missing file gets Python's own error, before the JVM starts
    if file.suffix.lower() == ".onnx" and not file.is_dir():
        from pykernels._onnx_reader import OnnxReader  # needs an optional package

        return Checkpoint(str(file), OnnxReader(file))
    return Checkpoint(str(file), JavaReader(file))
