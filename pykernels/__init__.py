"""Matrix multiplication with narrow weights: ``y = x @ w.T + bias``, computed by pure-Java kernels.

The JVM starts on first use, not at import.
"""

from pykernels._checkpoint import Checkpoint, TensorInfo
from pykernels._codecs import decode, encode
from pykernels._engine import Engine, Plan, explain, linear, linear_many, warm_up
from pykernels._formats import Format, formats
from pykernels._info import Info, info
from pykernels._jvm import jvm_args, jvm_path
from pykernels._load import load
from pykernels._packing import from_gguf, from_nbits, pack, quantize
from pykernels._weight import Weight

__all__ = [
    "Checkpoint",
    "Engine",
    "Format",
    "Info",
    "Plan",
    "TensorInfo",
    "Weight",
    "decode",
    "encode",
    "explain",
    "formats",
    "from_gguf",
    "from_nbits",
    "info",
    "jvm_args",
    "jvm_path",
    "linear",
    "linear_many",
    "load",
    "pack",
    "quantize",
    "warm_up",
]
