"""Weights for the trials, and their values by decoders that owe nothing to Narrowmul."""

from __future__ import annotations

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from bench.trial import Trial
from pykernels.cli.weights import FLOAT_TYPES, GGUF_BLOCKS, NBITS_RECIPES, StoredWeight, random_weight


def stored_weight(trial: Trial) -> StoredWeight:
    tensor = trial.setting.tensor
    if tensor is None:
        return random_weight(trial.entry.format, trial.shape)
    with safe_open(tensor.path, "np") as file:
        values = file.get_tensor(tensor.name)
    return StoredWeight(trial.entry.format, trial.shape.k, values.astype(FLOAT_TYPES[trial.entry.format]))


def decoded(weight: StoredWeight) -> NDArray[np.float32]:
    if weight.format in GGUF_BLOCKS:
        return np.asarray(gguf.dequantize(weight.data, gguf.GGMLQuantizationType[weight.format]), np.float32)
    if weight.scales is None:
        return weight.data.astype(np.float32)
    bits, block_size = NBITS_RECIPES[weight.format][:2]
    fields = weight.data[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)
    codes = (fields & (2**bits - 1)).reshape(weight.n, -1)[:, : weight.k].astype(np.float32)
    groups = np.arange(weight.k) // block_size if weight.group_index is None else weight.group_index
    zero_points = 2 ** (bits - 1) if weight.zero_points is None else weight.zero_points[:, groups]
    return np.asarray((codes - zero_points) * weight.scales[:, groups], np.float32)
