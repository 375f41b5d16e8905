"""What this JVM and CPU will run."""

from dataclasses import dataclass

from pykernels._jvm import calls_java, java_class


@dataclass(frozen=True)
class Info:
    """``vector_bits`` is 0 on the scalar path; ``fallback`` then says why, and ``remedy`` what to do."""

    jvm: str
    vector_bits: int
    hardware_fma: bool
    threads: int
    fallback: str | None
    remedy: str | None


@calls_java
def info() -> Info:
    """Describes the JVM, its vector width, the default thread count, and any fallback with its cause."""
    current = java_class("dev.narrowmul.Info").current()
    fallback, remedy = current.fallback(), current.remedy()
    return Info(
        jvm=str(current.jvm()),
        vector_bits=int(current.vectorBits()),
        hardware_fma=bool(current.hardwareFma()),
        threads=int(current.threads()),
        fallback=None if fallback is None else str(fallback),
        remedy=None if remedy is None else str(remedy),
    )
