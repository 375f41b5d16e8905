"""A model seen as a workload: its kinds of matrix, and how many products of each kind make a token."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import pykernels as pk
from pykernels.cli.weights import Shape

_TOKEN_TABLE = re.compile(
    r"(^|\.)(embed_tokens|embed_in|tok_embeddings|token_embd|word_embeddings|wte|shared)\.weight$"
)
_OTHER_TABLE = re.compile(
    r"(^|\.)(embed_positions|position_embd|position_embeddings|token_type_embeddings|token_types|wpe)\.weight$"
)
_HEAD = re.compile(r"^(output|embed_out)\.weight$|(^|\.)lm_head\.weight$")
# In GGUF's names for tensors, these hold the experts of a layer. Other tensors of rank 3 are convolutions.
_EXPERTS = re.compile(r"_exps\.|(^|\.)experts\.")


@dataclass
class Kind:
    """The matrices of one format and shape."""

    format: str
    shape: Shape
    tensors: list[pk.TensorInfo] = field(default_factory=list)
    per_token: int = 0


def is_weight(model: pk.Checkpoint, tensor: pk.TensorInfo) -> bool:
    """Whether products use this tensor: a matrix that can be packed, or a stack of experts."""
    is_stack = tensor.format is not None and len(tensor.shape) == 3 and _EXPERTS.search(tensor.name) is not None
    return is_stack or (tensor.name in model and tensor.format is not None)


def pack(model: pk.Checkpoint, tensor: pk.TensorInfo, copy: int = 0) -> pk.Weight:
    return model.expert(tensor.name, copy % tensor.shape[0]) if len(tensor.shape) == 3 else model.weight(tensor.name)


def kinds(model: pk.Checkpoint) -> list[Kind]:
    weights = [tensor for tensor in model.tensors.values() if is_weight(model, tensor) and all(tensor.shape)]
    has_head = any(_HEAD.search(name) for name in model.tensors)
    found: dict[tuple[str, Shape], Kind] = {}
    for tensor in weights:
        n, k = tensor.weight_shape
        key = (str(tensor.format), Shape(k, n))
        kind = found.setdefault(key, Kind(*key))
        kind.tensors.append(tensor)
        if len(tensor.shape) == 3:
            kind.per_token += _experts_used(model) or tensor.shape[0]
        elif not (_OTHER_TABLE.search(tensor.name) or (has_head and _TOKEN_TABLE.search(tensor.name))):
            kind.per_token += 1  # A table is only looked up, unless it is the head as well.
    return list(found.values())


def _experts_used(model: pk.Checkpoint) -> int | None:
    count = model.metadata.get(f"{model.metadata.get('general.architecture')}.expert_used_count")
    return count if isinstance(count, int) and count > 0 else None
