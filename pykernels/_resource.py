"""The life cycle that weights, engines and open files share."""

import weakref
from typing import Any, NoReturn, Self

from pykernels import _jvm


class Resource:
    """Owns a Java object, and closes it with the last reference, since Java's collector feels no pressure to."""

    def __init__(self, java: Any) -> None:
        self._java = java
        weakref.finalize(self, _close, java).atexit = False

    def close(self) -> None:
        """Frees the memory and any threads now. Later use raises ``ValueError``."""
        _close(self._java)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # A true copy would share what the original frees, and nothing here changes but by closing.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} objects cannot be pickled: make them in the process that uses them")


def _close(java: Any) -> None:
    if _jvm.is_running():
        _close_in_jvm(java)


@_jvm.calls_java
def _close_in_jvm(java: Any) -> None:
    java.close()
