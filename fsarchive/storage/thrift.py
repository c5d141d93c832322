"""As much of Thrift's compact protocol as Parquet's footers and page headers need."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

_FALSE, _BYTE, _I64, _BINARY, _LIST, _STRUCT = 2, 3, 6, 8, 9, 12


def number(value: int) -> bytes:
    """Encode a number that is not negative."""
    encoded, value = bytearray(), 2 * value
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def struct(data: Iterator[int]) -> dict[int, Any]:
    """Decode a struct's fields, by their numbers."""
    fields, field = {}, 0
    while head := next(data):
        field = field + (head >> 4) if head >> 4 else _value(data, _I64)
        # A boolean's value is in its field header.
        fields[field] = _value(data, head & 15) if head & 15 > _FALSE else None
    return fields


def _value(data: Iterator[int], kind: int) -> Any:
    if kind <= _BYTE:
        return next(data)
    if kind <= _I64:
        zigzag = _varint(data)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _BINARY:
        return bytes(islice(data, _varint(data)))
    if kind == _LIST:
        head = next(data)
        return [_value(data, head & 15) for _ in range(_varint(data) if head >> 4 == 15 else head >> 4)]
    if kind == _STRUCT:
        return struct(data)
    raise ValueError(f"no footer of ours has the type {kind}")


def _varint(data: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(data)) & 128:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift
