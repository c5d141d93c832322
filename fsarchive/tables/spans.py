"""Parts of a tree as ranges of the (parent, name) order, so that files and row groups can be skipped."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fsarchive import names
from fsarchive.sql import literal, literals
from fsarchive.storage.files import File, Key


class Range(NamedTuple):
    low: Key
    high: Key  # exclusive
    condition: str
    parents: Sequence[str] = ()  # in order; if given, only the files that may have their children are read

    def overlaps(self, file: File) -> bool:
        if file.first >= self.high or file.last < self.low:
            return False
        parents = self.parents
        return not parents or bisect_left(parents, file.first[0]) < bisect_right(parents, file.last[0])


class Span(NamedTuple):
    top: str  # no path of the span lies outside this folder
    ranges: tuple[Range, ...]
    levels: int | None = None  # nor deeper below it than this
    is_roots: bool = False  # it holds just the root of each source

    def has_only_root(self, root: str) -> bool:
        """Whether it holds a source's root, and nothing beneath that."""
        is_deepest = self.levels is not None and names.depth(root) - names.depth(self.top) == self.levels
        return self.is_roots or (is_deepest and names.within(root, self.top))

    @property
    def condition(self) -> str:
        return "(" + (" or ".join(f"({part.condition})" for part in self.ranges) or "false") + ")"

    def reaches(self, path: str) -> bool:
        """Whether the span may hold this path, or one beneath it."""
        near = self.levels is None or names.depth(path) - names.depth(self.top) <= self.levels
        return names.within(self.top, path) or (names.within(path, self.top) and near)

    def overlaps(self, file: File) -> bool:
        return any(part.overlaps(file) for part in self.ranges)


# Every parent is '' or starts with '/', and '0' is the character after '/'.
FIRST: Key = ("", "")
LAST: Key = ("0", "")
EVERYTHING = Span("/", (Range(FIRST, LAST, "true"),))
NOTHING = Span("/", (), 0)
ROOTS = EVERYTHING._replace(is_roots=True)


def at_or_after(key: Key) -> str:
    parent, name = map(literal, key)
    return f"(parent >= {parent} and (parent > {parent} or name >= {name}))"


def between(low: Key, high: Key) -> Range:
    parent, name = map(literal, high)
    return Range(
        low, high, f"({at_or_after(low)} and parent <= {parent} and (parent < {parent} or name < {name}))"
    )


def only(path: str) -> Span:
    parent, name = names.split(path)
    condition = f"parent = {literal(parent)} and name = {literal(name)}"
    return Span(path, (Range((parent, name), (parent, name + "\0"), condition),), 0)


def among(paths: Iterable[str]) -> Span:
    keys = sorted(map(names.split, paths))
    parents, wanted = [parent for parent, _ in keys], literals(names.join(*key) for key in keys)
    condition = f"parent in ({literals(parents)}) and path_of(parent, name) in ({wanted})"
    return Span("/", (Range(keys[0], (keys[-1][0], keys[-1][1] + "\0"), condition, parents),))


def children(path: str) -> Span:
    return Span(path, (Range((path,), (path + "\0",), f"parent = {literal(path)}"),), 1)


def children_of(parents: Sequence[str]) -> Range:
    """`parents` is sorted, and not empty."""
    return Range((parents[0],), (parents[-1] + "\0",), f"parent in ({literals(parents)})", parents)


def beneath(path: str, levels: int | None = None) -> Span:
    if levels == 1:
        return children(path)
    stem = path.rstrip("/")
    # The first two terms are a plain range, with which DuckDB can skip row groups.
    condition = (
        f"parent >= {literal(path)} and parent < {literal(stem + '0')} "
        f"and (parent = {literal(path)} or parent >= {literal(stem + '/')})"
    )
    if levels is not None:
        condition += f" and depth_of(parent) < {names.depth(path) + levels}"
    return Span(path, (Range((path,), (stem + "0",), condition),), levels)


def subtree(path: str, levels: int | None = None) -> Span:
    """A path and what lies beneath it."""
    if path == "/" and levels is None:
        return EVERYTHING
    return only(path) if levels == 0 else Span(path, only(path).ranges + beneath(path, levels).ranges, levels)
