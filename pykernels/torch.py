"""Runs a PyTorch model's ``nn.Linear`` layers on packed weights, for CPU inference."""

import operator
import threading
from collections import defaultdict
from typing import Any, ClassVar, Self, TypeVar

import ml_dtypes
import numpy as np

from pykernels._arrays import Array
from pykernels._engine import Engine, linear
from pykernels._packing import pack, quantize
from pykernels._weight import Weight

try:
    import torch
    from torch import nn
    from torch.utils._pytree import tree_map_only
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("pykernels.torch needs PyTorch: pip install 'narrowmul[torch]'") from missing

__all__ = ["PackedEmbedding", "PackedLinear", "accelerate"]

_Model = TypeVar("_Model", bound=nn.Module)

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_NUMPY_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_NO_TRAINING = "a model that pykernels has accelerated is for inference only, and cannot be trained"


def accelerate(
    model: _Model,
    bits: int | None = None,
    *,
    block_size: int = 32,
    engine: Engine | None = None,
    torch_threads: int | None = 1,
) -> _Model:
    """Replaces the model's ``nn.Linear`` layers in place, frees their weights, and returns the model, in eval mode.

    The weights keep their exact values, unless ``bits`` (2, 4 or 8) asks for quantization in blocks of
    ``block_size``. Subclasses of ``nn.Linear``, which may compute something else, are left as they are. While the
    model runs, PyTorch's own operators get ``torch_threads`` threads; None leaves their number alone.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    limit = None if torch_threads is None else _ThreadLimit(torch_threads)
    groups = _layers_by_weight(model)
    if not groups:
        if any(isinstance(module, PackedLinear) for module in model.modules()):
            raise ValueError("the model is already accelerated")
        raise ValueError("the model has no nn.Linear layer to replace")

    weights = (_as_numpy(layers[0].weight) for layers in groups)
    # Quantizing can refuse a weight, so all of it comes first. Exact weights go one by one, or memory would double.
    packed = map(pack, weights) if bits is None else [quantize(weight, bits, block_size) for weight in weights]
    model.eval().requires_grad_(False)
    for layers, weight in zip(groups, packed, strict=True):
        for layer in layers:
            if type(layer) is nn.Linear:
                PackedLinear.convert(layer, weight).engine = engine
            elif bits is None:  # a tied embedding would lose accuracy for no speed if it read quantized rows
                PackedEmbedding.convert(layer, weight)
    if limit is not None:
        model.register_forward_pre_hook(limit.impose)
        model.register_forward_hook(limit.lift, always_call=True)
    return model


class _PackedLayer(nn.Module):
    packed: Weight
    # Takes no memory, and follows model.to(dtype) as the weight would have.
    _like_weight: torch.Tensor

    @classmethod
    def convert(cls, layer: Any, packed: Weight) -> Self:
        """Changes the layer's class, so that its hooks and every reference to it stay good."""
        dtype = layer.weight.dtype
        del layer.weight
        layer.__class__ = cls
        layer.packed = packed
        layer.register_buffer("_like_weight", torch.empty(0, dtype=dtype), persistent=False)
        assert isinstance(layer, cls)
        return layer

    @property
    def weight(self) -> torch.Tensor:
        """A read-only tensor for code that looks at the weight. Each operation on it unpacks the values."""
        return _LazyWeight(self.packed, self._like_weight.dtype)

    def train(self, mode: bool = True) -> Self:
        if mode:
            raise RuntimeError(f"{_NO_TRAINING}: call model.eval() to go on")
        return super().train(False)

    def extra_repr(self) -> str:
        return repr(self.packed)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}weight"] = self.weight.clone()  # or a saved model would silently lack it
        super()._save_to_state_dict(destination, prefix, keep_vars)


class PackedLinear(_PackedLayer):
    """What ``accelerate`` makes of an ``nn.Linear``. The result has the dtype of the input."""

    bias: torch.Tensor | None
    engine: Engine | None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        bias = self.bias
        if torch.is_grad_enabled() and (input.requires_grad or (bias is not None and bias.requires_grad)):
            raise RuntimeError(f"{_NO_TRAINING}: call it under torch.no_grad() or torch.inference_mode()")
        x = _as_numpy(input)
        y = torch.empty((*x.shape[:-1], self.packed.shape[0]), dtype=input.dtype, device=input.device)
        multiply = linear if self.engine is None else self.engine.linear
        multiply(x, self.packed, None if bias is None else _as_numpy(bias), _as_numpy(y))
        return y


class PackedEmbedding(_PackedLayer):
    """What ``accelerate`` makes of an ``nn.Embedding`` that is tied to a linear layer: it reads that layer's rows."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.packed.rows(input.numpy())).to(self._like_weight.dtype)


class _LazyWeight(torch.Tensor):
    """Has a weight's shape, dtype and device for free, since model code often asks for only those."""

    packed: Weight

    def __new__(cls, packed: Weight, dtype: torch.dtype) -> "_LazyWeight":
        tensor = torch.Tensor._make_wrapper_subclass(cls, packed.shape, dtype=dtype, device=torch.device("cpu"))
        tensor.packed = packed
        return tensor

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Its mere presence turns PyTorch's fused layers, which read weights directly, back to calling ours.
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if function._schema.is_mutable and isinstance((kwargs or {}).get("out", args[0]), cls):
            raise RuntimeError(f"{_NO_TRAINING}: its weights are read-only")
        if function is torch.ops.aten.detach.default:
            return cls(args[0].packed, args[0].dtype)
        args, kwargs = tree_map_only(cls, cls._unpack, (args, kwargs or {}))
        return function(*args, **kwargs)

    def _unpack(self) -> torch.Tensor:
        return torch.from_numpy(self.packed.to_numpy()).to(self.dtype)


def _layers_by_weight(model: nn.Module) -> list[list[nn.Linear | nn.Embedding]]:
    """Groups the linear layers that share a weight, with the embeddings that are tied to it."""
    groups: dict[object, list[nn.Linear | nn.Embedding]] = defaultdict(list)
    for name, layer in model.named_modules():
        if type(layer) is nn.Linear:
            _require_packable(name or "the model", layer)
        elif type(layer) is not nn.Embedding or layer.max_norm is not None:
            continue
        groups[id(layer.weight)].append(layer)
    return [layers for layers in groups.values() if any(type(layer) is nn.Linear for layer in layers)]


def _require_packable(name: str, layer: nn.Linear) -> None:
    weight = layer.weight
    if type(weight) is not nn.Parameter:
        raise TypeError(f"{name} has a weight that is no plain parameter: remove its pruning or quantization first")
    if weight.device.type != "cpu":
        raise ValueError(f"{name} is on {weight.device}, but pykernels runs on the CPU")
    if weight.dtype not in _DTYPES:
        raise TypeError(f"{name} must be float32, float16 or bfloat16, not {weight.dtype}")


def _as_numpy(tensor: torch.Tensor) -> Array:
    """Returns a view of the tensor's memory."""
    if tensor.requires_grad:
        tensor = tensor.detach()
    if tensor.dtype == torch.bfloat16:  # which NumPy knows only through ml_dtypes
        return np.asarray(tensor.view(torch.int16).numpy().view(_NUMPY_BFLOAT16))
    if tensor.dtype not in _DTYPES:
        raise TypeError(f"an accelerated layer takes float32, float16 or bfloat16, not {tensor.dtype}")
    return tensor.numpy()


class _ThreadLimit:
    """Limits PyTorch's threads in a forward pass: after each operator they would spin on the cores that we need."""

    _lock = threading.Lock()
    # By thread and not a count, since Ctrl-C skips the closing hook: that thread's next pass then puts things right.
    _callers: ClassVar[set[int]] = set()
    _usual_threads = 1

    def __init__(self, threads: int) -> None:
        self._threads = operator.index(threads)
        if self._threads < 1:
            raise ValueError(f"torch_threads must be at least 1, not {threads}")

    def impose(self, *_: object) -> None:
        with self._lock:
            current = torch.get_num_threads()  # also makes a new thread take its default now, and not after we set it
            if not self._callers:
                _ThreadLimit._usual_threads = current
            self._callers.add(threading.get_ident())
            torch.set_num_threads(self._threads)

    def lift(self, *_: object) -> None:
        with self._lock:
            if threading.get_ident() in self._callers:
                self._callers.remove(threading.get_ident())
                torch.set_num_threads(self._usual_threads)
