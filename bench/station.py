"""What runs inside a contender's process: it keeps weights loaded, checks products and times them."""

from __future__ import annotations

import importlib
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.reference import decoded, stored_weight
from bench.trial import Loaded, Request, Trial
from pykernels.cli.timing import Product, await_idle, product_error, spread_indices
from pykernels.cli.weights import random_activations

_PATIENCE_SECONDS = 0.5
# A call this slow hides any effect of a cold start, and is too dear to repeat for nothing.
_SLOW_SECONDS = 0.03


class Prepared(NamedTuple):
    seconds: float
    error: float
    weight_bytes: int


class _Weight(NamedTuple):
    loaded: Loaded
    columns: NDArray[np.int64]
    values: NDArray[np.float32]


_weights: dict[tuple[Any, ...], _Weight] = {}
_products: dict[Trial, Product] = {}
_cleanup = ExitStack()


def load(trial: Trial, rotation_bytes: int) -> None:
    if trial.weight_key in _weights:
        return
    stored, contender = stored_weight(trial), trial.entry.contender
    request = Request(stored, contender.mode, trial.setting, 0 if trial.setting.cached else rotation_bytes, _cleanup)
    loaded = importlib.import_module(f"bench.libraries.{contender.library}").load(request)
    columns = spread_indices(stored.n)
    _weights[trial.weight_key] = _Weight(loaded, columns, decoded(stored.take(columns)))


def prepare(trial: Trial) -> Prepared:
    """Runs a loaded trial until its time settles, and measures the error of its result."""
    weight = _weights[trial.weight_key]
    x = random_activations(trial.m, weight.values.shape[1])
    product = _products[trial] = weight.loaded.bind(x)
    seconds = product.sample(0)
    if seconds < _SLOW_SECONDS:
        seconds = product.settle(_PATIENCE_SECONDS)
    return Prepared(seconds, product_error(x, weight.values, product.result()[:, weight.columns]), weight.loaded.nbytes)


def sample(trial: Trial, seconds: float) -> float:
    if trial.entry.contender.runs_on_jvm:
        await_idle()
    return _products[trial].sample(seconds)


def clear() -> None:
    _products.clear()
    _weights.clear()
    _cleanup.close()
