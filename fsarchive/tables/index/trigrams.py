"""A name can contain a text only if it has each of the text's trigrams (runs of three bytes).

Trigrams are hashed to 16 bits.
"""

from typing import Any

COUNT = 1 << 16


def hashed(first: Any, second: Any, third: Any) -> Any:
    """The hash of three bytes, or of three NumPy arrays of bytes."""
    return ((first << 16 | second << 8 | third) * 2654435761 & 0xFFFFFFFF) >> 16


def of_text(text: str) -> set[int]:
    data = text.encode()
    return set(map(hashed, data, data[1:], data[2:]))
