"""A state with fewer of its files."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from fsarchive.repository.catalog import Source
from fsarchive.storage.files import File, Key
from fsarchive.views.state import State


def with_parts(state: State, keep: Callable[[File], bool], tables: Iterable[str] = ("entries",)) -> State:
    """With only some of the current parts of these tables."""

    def cut(source: Source) -> Source:
        named = {name: source.table(name) for name in tables}
        return source.with_tables(
            **{n: replace(t, current=tuple(filter(keep, t.current))) for n, t in named.items()}
        )

    return replace(
        state, catalogs=tuple(replace(c, sources=tuple(map(cut, c.sources))) for c in state.catalogs)
    )


def with_parts_for(state: State, keys: Sequence[Key], tables: Iterable[str] = ("entries",)) -> State:
    """With only the current parts that may have any of these keys, which are in order."""
    return with_parts(
        state, lambda part: bisect_left(keys, part.first) < bisect_right(keys, part.last), tables
    )


def without_indexed_names(state: State) -> State:
    paths = {
        part.path for source in state.sources for part in source.entries.with_only_name_indexes().unindexed
    }
    return with_parts(state, lambda part: part.path in paths)


def without_damaged_sources(state: State) -> State:
    """Only the sources whose entries and moves are not damaged. This reads all their files."""
    return state.narrowed(
        lambda s: all(map(state.store.is_intact, (*s.entries.files(indexes=False), *s.moves.files())))
    )
