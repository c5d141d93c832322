"""A large table keeps its lists of files in slices: documents of their own, which commits share while they are unchanged."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeVar

import msgspec

from fsarchive.repository.catalog import Json, Source, Table

T = TypeVar("T")

_MOST_UNSLICED = 128  # files and indexes in a table
_FILES, _INDEXES = 64, 8  # in a slice, on average; either makes some 60 kB


class Stored(NamedTuple):
    source: Source  # without its sliced tables
    slices: dict[str, tuple[str, ...]]  # for each of those, the names of its slices


@dataclass(frozen=True)
class SourceDocument(Source):
    tables: dict[str, msgspec.Raw] = field(default_factory=dict)  # type: ignore[assignment]
    slices: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _ = self.stored  # so that a wrong table fails as any wrong document does

    @cached_property
    def stored(self) -> Stored:
        whole = (name for name in self.tables if name not in self.slices)
        tables = {name: msgspec.json.decode(self.tables[name], type=Table) for name in whole}
        values: Json = _fields(self) | {"tables": tables}
        return Stored(Source(**values), self.slices)


def document_of(source: Source, write: Callable[[Table], str]) -> Json:
    """`write` stores a slice, and returns its name."""
    large = {name: table for name, table in source.tables.items() if _length(table) > _MOST_UNSLICED}
    slices = {name: list(map(write, _sliced(table))) for name, table in large.items()}
    # Programs that read the present parts need only these, and so need not know of slices.
    paths = {
        name: {"current": [{"path": part.path} for part in table.current]} for name, table in large.items()
    }
    return _fields(source) | {"tables": source.tables | paths, "slices": slices}


def joined(slices: Sequence[Table]) -> Table:
    return Table(
        tuple(chain.from_iterable(each.current for each in slices)),
        tuple(chain.from_iterable(each.history for each in slices)),
        tuple(chain.from_iterable(each.indexes for each in slices)),
    )


def _sliced(table: Table) -> Iterator[Table]:
    yield from (Table(current=run) for run in _runs(table.current, lambda file: file.path, _FILES))
    yield from (Table(history=run) for run in _runs(table.history, lambda file: file.path, _FILES))
    yield from (
        Table(indexes=run) for run in _runs(table.indexes, lambda index: index.parts[0].name, _INDEXES)
    )


def _runs(items: tuple[T, ...], name: Callable[[T], str], length: int) -> Iterator[tuple[T, ...]]:
    """An item's own name says whether a run ends with it. So one that comes or goes changes no other run."""
    ends = [end for end, item in enumerate(items, 1) if zlib.crc32(name(item).encode()) % length == 0]
    return filter(
        None, (items[start:end] for start, end in zip([0, *ends], [*ends, len(items)], strict=True))
    )


def _length(table: Table) -> int:
    return len(table.current) + len(table.history) + len(table.indexes)


def _fields(source: Source) -> Json:
    return {each.name: getattr(source, each.name) for each in fields(Source)}
