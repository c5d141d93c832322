"""What a scan looks at. Only there does a recorded entry that it did not list count as gone."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from fsarchive import names, sql
from fsarchive.storage.files import File, Key
from fsarchive.tables import spans
from fsarchive.tables.spans import Range, Span
from fsarchive.tables.spool import Spool, Spooled
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_FEW = 16  # more trees than this are looked up by name, as a term for each would be slow to plan
_FEW_FOLDERS = 200  # DuckDB can skip row groups by that many
_SPELT_OUT = 4096  # keys
_KEYS = {"parent": "VARCHAR", "name": "VARCHAR"}


@dataclass(frozen=True)
class Extent:
    trees: frozenset[str]  # paths with all that lies beneath them; none lies in another
    keys: tuple[Key, ...] = ()  # single entries outside the trees, in order
    spooled: Spooled | None = None  # the same keys, if there are too many to spell out in SQL

    @staticmethod
    def of(trees: Iterable[str], entries: Iterable[str] = ()) -> "Extent":
        whole = Extent(frozenset(names.topmost(trees)))
        children = defaultdict[str, list[str]](list)
        for parent, name in map(names.split, set(entries) - whole.trees):
            children[parent].append(name)
        parents = sorted(parent for parent in children if not (parent and whole.covers(parent)))
        return Extent(whole.trees, tuple((p, name) for p in parents for name in sorted(children[p])))

    def kept_in(self, folder: Path) -> "Extent":
        """With a working file for a long list, which DuckDB would need gigabytes to parse."""
        if len(self.keys) <= _SPELT_OUT:
            return self
        spool = Spool(folder, _KEYS)
        spool.add(pa.table({name: [key[n] for key in self.keys] for n, name in enumerate(_KEYS)}))
        return replace(self, spooled=spool.finished())

    def covers(self, path: str) -> bool:
        """Whether it has a path and all that lies beneath it."""
        return bool(self.trees) and not self.trees.isdisjoint((path, *names.ancestors(path)))

    def holds(self, path: str) -> bool:
        """Whether it has a path's own entry."""
        key = names.split(path)
        return self.covers(path) or bool(self._keys_in(key, _after(key)))

    def meets(self, low: Key, high: Key) -> bool:
        """Whether it has any key from `low` up to, and not including, `high`."""
        return bool(self._keys_in(low, high) or self._trees_in(low, high))

    def overlaps(self, part: File) -> bool:
        return self.meets(part.first, _after(part.last))

    def condition(self, low: Key = spans.FIRST, high: Key = spans.LAST) -> str:
        """SQL over `parent` and `name`, for rows that are known to lie from `low` to `high`."""
        keys, trees = self._keys_in(low, high), sorted(set(self._trees_in(low, high)))
        terms: list[str] = []
        if len(trees) <= _FEW:
            terms += (spans.subtree(tree).condition for tree in trees)
        else:
            terms += (_path_in(trees), *_beneath(trees))
        if keys:
            terms.append(self._is_among(keys))
        return f"({' or '.join(terms) or 'false'})"

    def recorded(self, state: State) -> str:
        """The stored rows that a state has in it."""
        span = Span("/", (Range(spans.FIRST, spans.LAST, self.condition()),))
        return with_parts(state, self.overlaps).stored(span)

    def among(self, rows: str) -> str:
        """Those of some rows' `path` values that it holds."""
        keyed = f"(select path, parent_of(path) as parent, name_of(path) as name from {rows})"
        return f"(select distinct path from {keyed} where {self.condition()})"

    def _is_among(self, keys: tuple[Key, ...]) -> str:
        parents = {parent for parent, _ in keys}
        near = f"parent between {sql.literal(keys[0][0])} and {sql.literal(keys[-1][0])}"
        if len(parents) <= _FEW_FOLDERS:
            near = f"parent in ({sql.literals(parents)})"
        if self.spooled:
            return f"({near} and (parent, name) in (select parent, name from {self.spooled.rows()} where {near}))"
        return f"({near} and {_path_in([names.join(*key) for key in keys])})"

    def _keys_in(self, low: Key, high: Key) -> tuple[Key, ...]:
        return self.keys[bisect_left(self.keys, low) : bisect_left(self.keys, high)]

    def _trees_in(self, low: Key, high: Key) -> list[str]:
        first = bisect_left(self._ranges, True, key=lambda each: each[1] > low)
        end = bisect_left(self._ranges, True, key=lambda each: each[0] >= high)
        return [tree for *_, tree in self._ranges[first:end]]

    @cached_property
    def _ranges(self) -> list[tuple[Key, Key, str]]:
        """The trees' keys, in order and without overlaps. `a-b` sorts between the children of `a` and `a/x`."""
        if "/" in self.trees:
            return [(spans.FIRST, spans.LAST, "/")]
        found: list[tuple[Key, Key, str]] = []
        for tree in self.trees:
            found.append((names.split(tree), _after(names.split(tree)), tree))
            found.append(((tree, ""), (tree + "\0", ""), tree))
            found.append(((tree + "/", ""), (tree + "0", ""), tree))
        return sorted(found)


def _after(key: Key) -> Key:
    return key[0], key[1] + "\0"


def _path_in(paths: list[str]) -> str:
    return f"path_of(parent, name) in (select unnest({sql.texts(paths)}))"


def _beneath(trees: list[str]) -> Iterator[str]:
    for depth in sorted(set(map(names.depth, trees))):
        folders = sql.texts([tree for tree in trees if names.depth(tree) == depth])
        yield f"folder_at(parent, {depth}) in (select unnest({folders}))"
