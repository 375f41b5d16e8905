"""Java's table of weight formats, and the enums that Python spells as strings."""

from dataclasses import dataclass
from typing import Any

from pykernels._jvm import calls_java, java_class


@dataclass(frozen=True)
class Format:
    """A weight format, as files store it: ``block_values`` values take ``block_bytes`` bytes."""

    name: str
    block_values: int
    block_bytes: int
    gguf_type: int | None


@calls_java
def formats() -> dict[str, Format]:
    """Returns every weight format, by name."""
    table = [_describe(row) for row in java_class("dev.narrowmul.Format").values()]
    return {row.name: row for row in table}


def java_enum(class_name: str, name: str, choice: object) -> Any:
    """Returns the constant that the argument ``name`` chooses, in any letter case."""
    if not isinstance(choice, str):
        raise TypeError(f"{name} must be a string, not {type(choice).__name__}")
    constants = {str(constant.name()): constant for constant in java_class(f"dev.narrowmul.{class_name}").values()}
    if choice.upper() not in constants:
        raise ValueError(f"{name} must be one of {', '.join(constants).lower()}, not {choice!r}")
    return constants[choice.upper()]


def _describe(row: Any) -> Format:
    gguf_type = row.ggufType()
    return Format(
        name=str(row.name()),
        block_values=int(row.blockValues()),
        block_bytes=int(row.blockBytes()),
        gguf_type=int(gguf_type.getAsInt()) if gguf_type.isPresent() else None,
    )
