"""Closing, dropping and sharing weights and engines."""

import copy
import gc
import pickle
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_bits, normal, random_case

import pykernels as pk
from pykernels._jvm import java_class


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    "use",
    [
        lambda w: pk.linear(normal(32), w),
        lambda w: pk.linear(normal((0, 32)), w),
        lambda w: w.to_numpy(),
        lambda w: w.rows([0]),
        lambda w: w.to_nbits(),
        lambda w: w.with_scales(normal(4)),
        pk.warm_up,
    ],
)
def test_a_closed_weight_raises_a_python_error_with_no_java_trace(use):
    with random_case("NBITS4", 4, 32).weight as w:
        assert not w.closed
    w.close()
    assert w.closed and w.shape == (4, 32)
    with pytest.raises(ValueError, match="closed") as raised:
        use(w)
    report = "".join(traceback.format_exception(raised.value))
    assert "java.lang" not in report and ".java" not in report


def test_a_closed_engine_is_refused_and_out_is_untouched():
    w, out = random_case("F16", 4, 32).weight, np.full(4, 7, np.float32)
    with pk.Engine(threads=3, compute="int8") as engine:
        assert (engine.threads, engine.compute) == (3, "int8")
    engine.close()
    with pytest.raises(ValueError, match="closed"):
        engine.linear(normal(32), w, out=out)
    assert (out == 7).all()


def test_a_weight_is_freed_with_its_last_reference_even_after_an_error(no_cycle_collector):
    w = pk.pack(normal((4, 32)))
    java, other_reference = w._java, w
    try:
        pk.Engine(threads=1).linear(normal(32), w)
        w.with_scales(normal(4))
    except ValueError:
        del w
    assert not java.isClosed()
    del other_reference
    assert java.isClosed()


def test_copies_stay_valid_and_pickling_is_refused():
    values = normal((4, 32))
    w = copy.deepcopy(copy.copy(pk.pack(values)))
    engine = copy.deepcopy(copy.copy(pk.Engine(threads=1)))
    assert_same_bits(engine.linear(np.eye(32, dtype=np.float32), w), values.T)
    for resource in (w, engine):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(resource)


def java_thread_ids():
    return {int(thread.threadId()) for thread in java_class("java.lang.Thread").getAllStackTraces().keySet()}


def test_many_threads_share_an_engine_and_leave_no_java_threads():
    w = random_case("Q4_0", 1024, 1024).weight
    inputs = [normal((m, 1024), m) for m in (1, 2, 3, 5, 8, 13, 21, 34)]
    with pk.Engine(threads=2) as engine:
        expected = [engine.linear(x, w) for x in inputs]
        before = java_thread_ids()
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda x: engine.linear(x, w), inputs * 5))
        # A thread detaches a moment after Python has joined it, so the last may still be listed.
        assert len(java_thread_ids() - before) < 4
    for y, alone in zip(results, expected * 5, strict=True):
        assert_same_bits(y, alone)


@pytest.mark.parametrize("victim", ["weight", "engine"])
@pytest.mark.parametrize("m", [1, 40])
def test_closing_during_calls_gives_a_right_result_or_an_error(victim, m):
    stored, x = normal((1024, 1024), dtype=np.float16), normal((m, 1024), 1)
    expected = pk.linear(x, pk.pack(stored))

    def call_until_closed(engine, w, running):
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert_same_bits(engine.linear(x, w), expected)
                running.set()

    for _ in range(5):
        engine, w, running = pk.Engine(threads=2), pk.pack(stored), threading.Event()
        with ThreadPoolExecutor(3) as pool:
            callers = [pool.submit(call_until_closed, engine, w, running) for _ in range(3)]
            running.wait(60)
            (w if victim == "weight" else engine).close()
            for caller in callers:
                caller.result()
        survivor = pk.linear(x, w) if victim == "engine" else engine.linear(x, pk.pack(stored))
        assert_same_bits(survivor, expected)
