"""Reading summaries: which of their rows stand for a folder, and which entries must be read to make that exact."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fsarchive import names, schema, sql, times
from fsarchive.repository.catalog import Source
from fsarchive.sql import literal
from fsarchive.storage.files import File
from fsarchive.tables import spans
from fsarchive.tables.index import summary_columns as columns
from fsarchive.tables.spans import Span
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

Folders = Mapping[str, Collection[str]]  # paths, by host

_MOST_EDGES = 64  # with more small folders to pick out of a part, it is quicker to read all of it
_FEW_PARTS = 128  # for no more than these, a second select takes longer to plan than it saves


@dataclass(frozen=True, eq=False)
class Summarised:
    source: Source
    summary: File
    number: int  # of the part, in the summary
    part: File


class Edges(NamedTuple):
    """The rows of a summarised part that still have to be read."""

    entries: list[str]  # paths
    folders: list[str]  # with all that they hold
    anchors: set[str]  # the summary counts those rows for the nearest of these

    @property
    def condition(self) -> str:
        """It begins with plain ranges of parents, which DuckDB can hold against Parquet's statistics."""
        parents = [
            f"parent = {literal(parent)}"
            for parent in sorted({names.split(path)[0] for path in self.entries})
        ]
        parents += (
            f"(parent >= {literal(path)} and parent < {literal(path.rstrip('/') + '0')})"
            for path in self.folders
        )
        exact = [*map(spans.beneath, self.folders), *([spans.among(self.entries)] if self.entries else [])]
        quick = f"({' or '.join(parents)}) and " if len(parents) <= 2 * _MOST_EDGES else ""
        return f"{quick}({' or '.join(span.condition for span in exact)})"


class Rows(NamedTuple):
    sql: str
    expressions: Mapping[str, str]  # for `Term.over`


def counted(
    state: State, top: str, wanted: Sequence[str], apart: Sequence[Folders] | None, since: int | None
) -> list[Rows]:
    """Rows that stand for the entries at or beneath a path, each for `count` of them, with their `size` and `allocated`.

    They tell apart the values of the `wanted` columns and the folders in `apart`; with None, all folders.
    With `since`, the versions that have ended since then count too.
    """
    span = spans.subtree(top)
    detail = next((name for name, its in columns.DETAILS.items() if set(wanted) <= {*its, "valid_to"}), None)
    # A summary cannot tell the time for which its entries were closed to a user.
    was_closed = since is not None and state.user and state.user.was_closed(state, span)
    parts, found = list[Summarised](), list[Rows]()
    if detail and apart is not None and not was_closed and (parts := summarised(state, span, wanted)):
        needed = _edges(state, parts, {s.id: _cuts(state, s, top, wanted, apart) for s in state.sources})
        parts = [each for each in parts if each not in needed or len(needed[each].folders) <= _MOST_EDGES]
        inside = spans.beneath(top).condition
        selects = [_rows_beneath(state, parts, detail, top)] if parts else []
        if read := [_edge_rows(state, each, needed[each]) for each in parts if each in needed]:
            values = "".join(f"{columns.IN_SUMMARY[name]} as {name}, " for name in wanted)
            fragments = {"values": values, "by": "".join(f"{name}, " for name in wanted), "inside": inside}
            selects.append(f"({sql.render('views/index/moved', entries=sql.union(read, {}), **fragments)})")
        found = [Rows(with_checked_day(state, state.shown(each, span), span, wanted), {}) for each in selects]
    entries = rest(state, parts, span, since)
    return found + [Rows(f"(select *, 1 as count from {each})", columns.EXPRESSIONS) for each in entries]


def summarised(state: State, span: Span, wanted: Sequence[str] = ()) -> list[Summarised]:
    """The parts that overlap the span and have a summary. The past has none."""

    def lacks_days(source: Source, part: File) -> bool:
        """A summary does not tell which of its rows a scan from a list has dated later than the rest."""
        return "checked_day" in wanted and (
            min(part.since or source.listed_at, source.listed_at) // times.DAY
            > source.fully_scanned_at // times.DAY
        )

    return [
        Summarised(source, index.summary, number, part)
        for source in state.sources
        if state.at is None and span.reaches(source.root)
        for index, parts in source.entries.indexed
        for number, part in parts.items()
        if index.summary and span.overlaps(part) and not lacks_days(source, part)
    ]


def rest(state: State, parts: Collection[Summarised], span: Span, since: int | None) -> list[str]:
    """The stored rows that are not in those parts, if there may be any: even an empty select is slow to plan."""
    if paths := {each.part.path for each in parts}:
        state = with_parts(state, lambda part: part.path not in paths)
    if since is not None:
        return [state.stored(span, ever=True, since=since)]
    if parts and not any(span.overlaps(part) for source in state.sources for part in source.entries.current):
        return []
    return [state.stored(span)]


def rows(state: State, parts: Sequence[Summarised], detail: str, condition: str = "true") -> str:
    """Summary rows with a `host` and a `source`.

    The anchor is given as `parent`, so conditions on its children apply to the row.
    """
    files = defaultdict[str, list[Summarised]](list)
    for each in parts:
        files[each.summary.path].append(each)
    firsts = [found[0] for found in files.values()]
    numbers = [sum(1 << each.number for each in found) for found in files.values()]
    origin = (
        f"{sql.by_file([each.source.host for each in firsts])} as host, "
        f"{sql.by_file([each.source.id for each in firsts])} as source"
    )
    read = state.read([each.summary for each in firsts], schema.SUMMARY, numbered=True)
    return (
        f"(from (select {origin}, anchor as parent, null::timestamptz as valid_to, * replace (coalesce(name, '') as name) from {read} "
        f"where detail = '{detail}' and (({numbers}::bigint[])[file] >> part) & 1 = 1) where {condition})"
    )


def _rows_beneath(state: State, parts: Sequence[Summarised], detail: str, top: str) -> str:
    """Comparing anchors takes a third of the time, and is needless in a part that lies wholly beneath the folder."""
    stem, inside = top.rstrip("/"), spans.beneath(top).condition
    whole, edges = list[Summarised](), list[Summarised]()
    for each in parts:
        is_whole = each.part.first[0] >= stem + "/" and each.part.last[0] < stem + "0"
        (whole if is_whole else edges).append(each)
    if len(whole) <= _FEW_PARTS:
        return rows(state, parts, detail, inside)
    groups = ((whole, "true"), (edges, inside))
    return sql.union((f"from {rows(state, some, detail, its)}" for some, its in groups if some), {})


def _cuts(
    state: State, source: Source, top: str, wanted: Sequence[str], apart: Sequence[Folders]
) -> dict[str, bool]:
    paths = [top, *(path for folders in apart for path in folders.get(source.host, ()))]
    if "checked_day" in wanted:
        day = state.checked.at(source, top) // times.DAY
        refreshed = state.checked.refreshed(source, top)
        paths += (path for path in refreshed if state.checked.at(source, path) // times.DAY > day)
    hidden = state.user.borders(source.id, top) if state.user else {}
    return hidden | {path: True for path in paths if names.within(path, top)}


def with_checked_day(state: State, rows: str, span: Span, wanted: Sequence[str]) -> str:
    """A summary's row has all columns, but for the day of its last scan."""
    if "checked_day" not in wanted:
        return rows
    day = f"coalesce(checked_day, day_of({state.checked.sql(state.sources, span)}))"
    return f"(select * replace ({day} as checked_day) from {rows})"


def _edges(
    state: State, parts: list[Summarised], cuts: Mapping[str, Mapping[str, bool]]
) -> dict[Summarised, Edges]:
    """By part, the rows that a summary does not keep apart.

    `cuts` has, by source, the paths whose contents must be kept apart, and whether their own entries must be too.
    """
    met = _met(parts, cuts)
    asked = {above for paths in met.values() for path in paths for above in (*names.ancestors(path), path)}
    anchors = defaultdict[tuple[str, int], set[str]](lambda: {""})
    if met:
        files = list(dict.fromkeys(each.summary.path for each in met))
        found = rows(
            state, list(met), columns.ANCHORS, f"anchor in (select unnest({sql.texts(list(asked))}))"
        )
        for file, number, anchor in state.fetch(f"select file, part, anchor from {found}"):
            anchors[files[file - 1], number].add(anchor)
    needed = {}
    for each, paths in met.items():
        own = anchors[each.summary.path, each.number]
        small = set(paths) - own
        folders = [path for path in small if small.isdisjoint(names.ancestors(path))]
        entries = [
            path for path in paths if cuts[each.source.id][path] and spans.only(path).overlaps(each.part)
        ]
        if folders or entries:
            needed[each] = Edges(entries, folders, own)
    return needed


def _edge_rows(state: State, each: Summarised, found: Edges) -> str:
    """Stored entries, each with the `anchor` for which the summary counts it. No user's rules are applied."""
    alone = with_parts(replace(state.only(each.source), user=None), lambda part: part.path == each.part.path)
    anchor = f"list_max([a for a in {sql.texts(sorted(found.anchors))} if is_within(parent, a)])"
    return f"select *, {anchor} as anchor from {alone.stored(spans.EVERYTHING)} where {found.condition}"


def _met(parts: list[Summarised], cuts: Mapping[str, Collection[str]]) -> dict[Summarised, list[str]]:
    """For each part, the paths whose subtrees begin or end in it.

    A folder that contains the whole part is one of its anchors.
    """
    by_source, met = defaultdict[str, list[Summarised]](list), defaultdict[Summarised, list[str]](list)
    for each in sorted(parts, key=lambda each: each.part.first):
        by_source[each.source.id].append(each)
    for source, ordered in by_source.items():
        for path in cuts[source]:
            for each in dict.fromkeys(_overlapping(ordered, spans.subtree(path))):
                if not names.within(each.part.first[0], path) or each.part.first[0] == "":
                    met[each].append(path)
    return met


def _overlapping(ordered: list[Summarised], span: Span) -> Iterator[Summarised]:
    for keys in span.ranges:
        start = bisect_left(ordered, keys.low, key=lambda each: each.part.last)
        yield from ordered[start : bisect_left(ordered, keys.high, key=lambda each: each.part.first)]
