"""The JVM's life inside a Python process. Each test runs a new one."""

import signal
import sys

import pytest
from support import python_output, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /proc, affinity or limits")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses fork or signals")

PRODUCT = "pk.linear(np.ones(8, np.float32), pk.pack(np.ones((40, 8), np.float16)))[0]"
RESIDENT_MIB = "lambda: int(open('/proc/self/statm').read().split()[1]) * __import__('mmap').PAGESIZE / 2**20"


def test_import_starts_no_jvm_and_loads_no_slow_package():
    printed = python_output(f"""
        import sys, jpype
        pk.jvm_args()
        print(jpype.isJVMStarted(), *(name in sys.modules for name in ("ml_dtypes", "onnx", "torch")))
        print({PRODUCT}, jpype.isJVMStarted())
    """)
    assert printed.split() == ["False"] * 4 + ["8.0", "True"]


def test_threads_may_race_to_start_the_jvm_and_an_open_engine_does_not_hold_up_exit():
    printed = python_output(f"""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(lambda _: {PRODUCT}, range(4)))
        engine, w = pk.Engine(threads=2), pk.pack(np.ones((1024, 1024), np.float16))
        print(engine.linear(np.ones(1024, np.float32), w)[0])
    """)
    assert printed.split() == ["8.0"] * 4 + ["1024.0"]


def test_exit_while_a_daemon_thread_multiplies():
    result = run_python("""
        import threading
        w, x, running = pk.pack(np.ones((512, 512), np.float16)), np.ones((8, 512), np.float32), threading.Event()
        def multiply():
            while True:
                pk.linear(x, w)
                running.set()
        threading.Thread(target=multiply, daemon=True).start()
        running.wait()
    """)
    assert result.returncode == 0, result.stderr


def test_faulthandler_cannot_remove_the_jvms_signal_handler():
    printed = python_output(f"""
        import faulthandler
        faulthandler.enable()
        print({PRODUCT}, faulthandler.is_enabled(), faulthandler.disable())
    """)
    assert printed == "8.0 False False"


def test_joining_a_jvm_that_has_our_flags():
    printed = python_output(f"""
        import warnings, jpype
        warnings.simplefilter("error")
        jpype.startJVM(pk.jvm_path(), *pk.jvm_args(), convertStrings=True)
        print({PRODUCT}, pk.info().vector_bits >= 128, pk.info().fallback)
    """)
    assert printed.split() == ["8.0", "True", "None"]


def test_joining_a_jvm_without_the_vector_module_warns_and_gives_the_same_bits():
    product = """
        from support import routed
        x, case = routed("gemm", "Q4_K", 256)
        print(pk.linear(x, case.weight).tobytes().hex(), pk.info().vector_bits > 0, pk.info().fallback is None)
    """
    joined = run_python("\n        import jpype; jpype.startJVM(pk.jvm_path())" + product)
    assert joined.stdout.split()[1:] == ["False", "False"], joined.stderr
    assert joined.stdout.split()[0] == python_output(product).split()[0]
    assert joined.stderr.count("RuntimeWarning") == 1 and "pykernels.jvm_args()" in joined.stderr


@posix_only
def test_ctrl_c_interrupts_a_sleep_and_a_long_product_and_sigterm_still_ends_the_process():
    result = run_python(f"""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        w, x = pk.pack(np.ones((1024, 1024), np.float16)), np.ones((4, 1024), np.float32)
        def multiply():
            while True:
                pk.linear(x, w)
        for work in (lambda: time.sleep(1000), multiply):
            try:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                work()
            except KeyboardInterrupt:
                print("interrupted", {PRODUCT}, flush=True)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1000)
    """)
    assert result.stdout.split() == ["interrupted", "8.0"] * 2, result.stderr
    assert result.returncode == -signal.SIGTERM


@posix_only
def test_a_forked_child_is_told_to_spawn_and_can_collect_and_exit():
    printed = python_output(f"""
        import gc, os, sys
        if os.fork() == 0:
            print("before the start", {PRODUCT})
            sys.exit()
        os.wait()
        engine, w = pk.Engine(threads=2), pk.pack(np.ones((40, 8), np.float16))
        if os.fork() == 0:
            for use in (lambda: engine.linear(np.ones(8, np.float32), w), w.to_numpy, pk.info, pk.Engine):
                try:
                    use()
                except RuntimeError as error:
                    print("'spawn'" in str(error))
            w.close()
            del engine, w
            growth = []
            for _ in range(4):  # JPype answers growing memory with a Java collection
                growth.append(np.ones(2**23))
                gc.collect()
            sys.exit()
        print("child", os.wait()[1], "parent", engine.linear(np.ones(8, np.float32), w)[0])
    """)
    assert printed.splitlines() == ["before the start 8.0", "True", "True", "True", "True", "child 0 parent 8.0"]


@linux_only
def test_the_default_thread_count_follows_affinity():
    printed = python_output("""
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(pk.info().threads, pk.Engine().threads)
    """)
    assert printed == "1 1"


@linux_only
def test_weights_may_outgrow_the_heap_and_are_returned_when_dropped():
    printed = python_output(
        f"""
        resident = {RESIDENT_MIB}
        stored = np.ones((4096, 4096), np.float32)
        weights = [pk.pack(stored) for _ in range(5)]
        print(pk.linear(np.ones(4096, np.float32), weights[-1])[-1])
        full = resident()
        del weights
        print(full - resident())
        """,
        jvm_flags="-Xmx48m",
    )
    product, freed = map(float, printed.split())
    assert product == 4096
    assert freed > 4.5 * 64


@linux_only
def test_running_out_of_memory_is_a_memory_error_that_can_be_survived():
    printed = python_output(f"""
        import mmap, resource
        {PRODUCT}
        stored = np.zeros((2**16, 2**14), np.float32)
        mapped = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, resource.getrlimit(resource.RLIMIT_AS)[1]))
        try:
            pk.pack(stored)
        except MemoryError as error:
            print({PRODUCT}, error)
    """)
    assert printed.startswith("8.0 ") and "memory" in printed.lower()


@linux_only
def test_a_million_calls_and_ten_thousand_weights_leave_memory_flat():
    printed = python_output(
        f"""
        resident = {RESIDENT_MIB}
        stored, x = np.ones((64, 128), np.float16), np.ones(8, np.float32)
        w = pk.pack(stored[:1, :8])
        def work(calls, weights):
            for _ in range(calls):
                pk.linear(x, w)
            for _ in range(weights):
                pk.pack(stored)
            return resident()
        warm = work(100_000, 2000)
        print(work(1_000_000, 10_000) - warm)
        """,
        jvm_flags="-Xms32m -Xmx32m -XX:+AlwaysPreTouch",  # or a heap that fills for the first time looks like a leak
    )
    assert float(printed) < 24  # leaking the weights would take 160 MiB, and 32 bytes a call 30 MiB
