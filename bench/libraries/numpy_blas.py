"""NumPy on float32 weights, which is to say its BLAS."""

from functools import partial

from threadpoolctl import threadpool_limits

from bench.trial import Loaded, Request, UnsupportedError
from pykernels.cli.timing import numpy_product


def load(request: Request) -> Loaded:
    if request.weight.format != "F32":
        raise UnsupportedError
    threadpool_limits(request.setting.threads)
    copies = [request.weight.data.copy() for _ in range(request.copies)]
    return Loaded(partial(numpy_product, copies), request.weight.nbytes)
