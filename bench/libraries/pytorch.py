"""PyTorch's `linear`, with the activations already in the weight's type."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from bench.trial import Loaded, Request, UnsupportedError
from pykernels.cli.timing import Product

_TYPES = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


def load(request: Request) -> Loaded:
    if request.weight.format not in _TYPES:
        raise UnsupportedError
    dtype = _TYPES[request.weight.format]
    torch.set_num_threads(request.setting.threads)
    weight = torch.from_numpy(request.weight.data.view(np.uint8)).view(dtype)
    copies = [weight.clone() for _ in range(request.copies)]

    def bind(x: NDArray[np.float32]) -> Product:
        rounded = torch.from_numpy(x).to(dtype)
        y = torch.zeros(len(x), request.weight.n, dtype=dtype)
        # What `linear` calls, but into a given output, as the other libraries are timed.
        steps = [partial(torch.mm, rounded, copy.T, out=y) for copy in copies]
        return Product(steps, lambda: y.float().numpy())

    return Loaded(bind, request.weight.nbytes)
