"""Starts or joins the JVM, and keeps its exceptions and its life cycle away from Python users."""

import faulthandler
import functools
import gc
import os
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import jpype
import jpype.config

from pykernels._toolchain import JDK_FLOOR, require_jdk

_P = ParamSpec("_P")
_T = TypeVar("_T")

_JARS = Path(__file__).resolve().parent / "jars"
_JVM_LIBRARY = {"win32": "bin/server/jvm.dll", "darwin": "lib/server/libjvm.dylib"}.get(
    sys.platform, "lib/server/libjvm.so"
)
_HOW_TO_START = "start the JVM with jpype.startJVM(pykernels.jvm_path(), *pykernels.jvm_args())"

# A Java exception becomes the entry of its nearest ancestor.
_PYTHON_ERRORS: dict[str, type[Exception]] = {
    "java.lang.IllegalArgumentException": ValueError,
    "java.lang.IllegalStateException": ValueError,  # use after close, as for a Python file
    "java.lang.IndexOutOfBoundsException": IndexError,
    "java.lang.OutOfMemoryError": MemoryError,
    "java.util.NoSuchElementException": KeyError,
    "dev.narrowmul.io.CheckpointException": ValueError,
    "java.nio.file.NoSuchFileException": FileNotFoundError,
    "java.nio.file.AccessDeniedException": PermissionError,
    "java.io.IOException": OSError,
}

_start_lock = threading.Lock()
_forked = False


def jvm_args() -> list[str]:
    """Returns the JVM flags that pykernels needs, for a program that starts the JVM itself."""
    return [
        "--add-modules=jdk.incubator.vector",
        "--enable-native-access=ALL-UNNAMED",
        "-Xrs",  # leaves SIGINT, SIGTERM and SIGHUP to Python
    ]


def jvm_path() -> str:
    """Returns the JVM library that pykernels would start, as ``jpype.startJVM`` takes it."""
    return str(require_jdk() / _JVM_LIBRARY)


@functools.cache
def java_class(name: str) -> Any:
    """Returns a Java class, after starting or joining the JVM if this is the first use."""
    _refuse_after_fork()
    with _start_lock:
        _connect()
    return jpype.JClass(name)


def calls_java(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Makes a function refuse to run in a forked child, and raise Python's exceptions in place of Java's."""

    @functools.wraps(function)
    def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        _refuse_after_fork()
        try:
            return function(*args, **kwargs)
        except jpype.JException as thrown:
            error = _python_error(thrown)
        except OverflowError as overflow:
            error = ValueError(f"an integer argument is out of range: {overflow}")
        # Raised out here, the error has no Java context for a traceback to print.
        try:
            raise error
        finally:
            del error  # a cycle through this frame would keep the arguments alive

    return guarded


def is_running() -> bool:
    """Says whether this process has a JVM that it can call."""
    return not _forked and bool(jpype.isJVMStarted())


@functools.cache
def _connect() -> None:
    jars = sorted(_JARS.glob("*.jar"))
    if not jars:
        raise RuntimeError(f"{_JARS} holds no jars: reinstall narrowmul, or build the checkout with ./run info")
    if jpype.isJVMStarted():
        _check_foreign_jvm()
    else:
        _start()
    for jar in jars:
        jpype.addClassPath(jar)


def _start() -> None:
    # The JVM handles SIGSEGV in normal work. Disabled later, as pytest does it, faulthandler would remove that handler.
    faulthandler.disable()
    # With -Xrs, a JVM that a signal ends would leave the files of these two services behind.
    jpype.startJVM(jvm_path(), *jvm_args(), "-XX:-UsePerfData", "-XX:+DisableAttachMechanism")
    if threading.current_thread() is not threading.main_thread():
        # At exit the JVM waits for the thread that started it, unless that thread is a daemon.
        java_thread = jpype.JClass("java.lang.Thread")
        java_thread.detach()
        java_thread.attachAsDaemon()


def _check_foreign_jvm() -> None:
    version = jpype.getJVMVersion()[0]
    if version < JDK_FLOOR:
        raise RuntimeError(
            f"this process already runs Java {version}, and pykernels needs {JDK_FLOOR} or later: {_HOW_TO_START}"
        )
    if jpype.JClass("java.lang.ModuleLayer").boot().findModule("jdk.incubator.vector").isEmpty():
        warnings.warn(
            f"the running JVM lacks the vector module, so pykernels takes its slow scalar path: {_HOW_TO_START}",
            RuntimeWarning,
            stacklevel=1,
        )


def _python_error(thrown: Any) -> Exception:
    for ancestor in type(thrown).__mro__:
        if ancestor.__name__ in _PYTHON_ERRORS:
            return _PYTHON_ERRORS[ancestor.__name__](str(thrown.getMessage() or thrown.toString()))
    return RuntimeError(str(thrown.toString()))


def _refuse_after_fork() -> None:
    if _forked:
        raise RuntimeError(
            "pykernels cannot run in a process that was forked after the JVM started: "
            "use the 'spawn' start method, as in multiprocessing.get_context('spawn')"
        )


def _abandon_jvm() -> None:
    """Runs in a forked child, where the JVM has lost its threads and anything that waits for them hangs."""
    global _forked
    if jpype.isJVMStarted() or _start_lock.locked():
        _forked = True
        jpype.config.onexit = False
        # JPype runs Java's collector from Python's.
        gc.callbacks[:] = [hook for hook in gc.callbacks if getattr(hook, "__module__", None) != "_jpype"]


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_abandon_jvm)
