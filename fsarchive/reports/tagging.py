"""Putting tags on paths, taking them off, and listing them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fsarchive import names, sql, times, units
from fsarchive.errors import NotFoundError, UsageError, option, system_errors
from fsarchive.output.formats import unguarded
from fsarchive.output.result import Result
from fsarchive.query.places import Place, locate
from fsarchive.reports.forecast import QUOTA
from fsarchive.repository.catalog import Catalog, Source, Tagging
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.sources import addresses
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.units import counted
from fsarchive.views.selection import pairs
from fsarchive.views.state import State
from fsarchive.views.tags import Tags

MAX_TAGGINGS = 100_000  # in one source, whose document every query reads
MAX_KEY, MAX_VALUE = 64, 1024


class Wanted(NamedTuple):
    place: Place
    key: str
    value: str | None  # None takes the tag off


@dataclass(repr=False)
class Retagged:
    changed: int  # tags
    paths: int
    replaced: int  # tags whose earlier values stay in the past
    unmatched: list[str] = field(default_factory=list)  # paths of an imported table
    gone: list[str] = field(default_factory=list)  # tagged paths that no longer exist

    def __repr__(self) -> str:
        lines = [f"Changed {counted(self.changed, 'tag')} on {counted(self.paths, 'path')}."]
        if self.replaced:
            lines.append(
                "Earlier bills keep the earlier values. "
                f"To correct one there too, use `tag add` with {option('since', 'always')}."
            )
        for title, paths in (
            ("Not in the archive, so not tagged", self.unmatched),
            ("Deleted or renamed, so tagged only for the past", self.gone),
        ):
            lines += [f"{title}: {counted(len(paths), 'path')}"] * bool(paths)
            lines += (f"  {names.printable(path)}" for path in paths)
        return "\n".join(lines)


def listed(state: State, place: Place) -> Result:
    """The tags in a place, and those that it inherits."""
    path, history = sql.literal(place.path), Tags(state.on(place.host).sources).history(state.at)
    related = f"(is_within(path, {path}) or is_within({path}, path))"
    tagged = f"(select * exclude (valid_to) from {history} where valid_to is null and {related})"
    there = _existing(state, {tagging.path for source in state.sources for tagging in source.tags})
    return Result.of(state, f"select *, (host, path) not in ({there}) as gone from {tagged} order by all")


def _existing(state: State, paths: set[str]) -> str:
    span = spans.among(paths or {"/"})
    return f"select (host, path) from {state.entries(span)} union all select (host, path) from {state.directories(span)}"


def _gone(state: State, wanted: list[Wanted]) -> list[str]:
    places = {each.place for each in wanted if each.value is not None}
    there = {place for (place,) in state.fetch(_existing(state, {place.path for place in places}))}
    return sorted({str(place) for place in places if (place.host, place.path) not in there})


def removal(state: State, place: Place, key: str) -> Wanted:
    found = Tags(state.sources).nearest(key.strip(), place.host or "", place.path)
    if not found or found[0] != place.path:
        inherited = f"; it has its value from {found[0]}" if found else ""
        raise NotFoundError(
            f"{place} has no tag '{key}' of its own{'; give the key alone' if '=' in key else inherited}"
        )
    return Wanted(place, key.strip(), None)


def apply(
    store: Store, state: State, wanted: Iterable[Wanted], now: int, since: int | None = None
) -> Retagged:
    """All of them in one commit, or none. Only the state's sources are looked at and changed."""
    from fsarchive.writing.writer import writing

    wanted, visible, made = list(wanted), {source.id for source in state.sources}, set[tuple[str, Tagging]]()
    for each in wanted:
        _check(each)
    gone = _gone(state, wanted)

    def change(head: Snapshot) -> Iterator[Catalog]:
        sources, added = (
            [s for _, s in head.sources() if s.id in visible],
            defaultdict[str, list[Tagging]](list),
        )
        made.clear()
        for holder, tagging in _taggings(sources, wanted, now, since):
            added[holder.id].append(tagging)
            made.add((holder.host, tagging))
        for catalog in head.catalogs():
            if changed := [_within_limit(s.with_tags(added[s.id])) for s in catalog.sources if added[s.id]]:
                yield catalog.with_sources(*changed)

    with system_errors(f"write to the archive {store.path}"), writing(store) as writer:
        writer.commit(change)
    paths = {(host, tagging.path) for host, tagging in made}
    return Retagged(len(made), len(paths), sum(t.since == now for _, t in made), gone=gone)


def from_table(state: State, table: object) -> tuple[list[Wanted], list[str]]:
    """What a table asks for, and its paths that match nothing. An empty cell changes nothing."""
    from fsarchive.sources.listings.small_table import read_table

    with duck.connect() as db:
        read = read_table(table, db)
    host_column = next((name for name in read.column_names if name.lower() == "host"), None)
    if {"key", "value"} <= set(read.column_names):  # as `tag list` writes it
        own = ("path", *filter(None, [host_column]))
        rows = [
            {name: row[name] for name in own} | {unguarded(row["key"] or ""): unguarded(row["value"] or "")}
            for row in read.to_pylist()
        ]
    else:
        rows = read.to_pylist()
    if read.column_names in (["path"], ["path", host_column]):
        raise UsageError("the table has no column besides path; each further column is a key")
    if len(read) > MAX_TAGGINGS:
        raise UsageError(f"the table has {len(read):,} rows, and at most {MAX_TAGGINGS:,} can be tags")
    typed = [
        f"{row[host_column]}:{row['path']}" if host_column and row[host_column] else row["path"]
        for row in rows
    ]
    places, values = places_of(state, typed), dict[tuple[Place, str], str | None]()
    for text, row in zip(typed, rows, strict=True):
        for key, value in (
            pairs({key: row[key] for key in row if key not in ("path", host_column) and row[key]})
            if text in places
            else ()
        ):
            if values.setdefault((places[text], key), value) != value:
                raise UsageError(
                    f"the table gives {text} two values for {key}: '{values[places[text], key]}' and '{value}'"
                )
    if rows and not places:
        raise NotFoundError(f"none of the table's paths, such as {typed[0]}, is in the archive")
    return [Wanted(*pair, value) for pair, value in values.items()], [
        t for t in dict.fromkeys(typed) if t not in places
    ]


def changes_among(state: State, wanted: list[Wanted]) -> list[Wanted]:
    tags = Tags(state.sources)
    values = {key: tags.values(key) for key in {each.key for each in wanted}}
    return [
        each
        for each in wanted
        if values[each.key].get(each.place.host or "", {}).get(each.place.path) != each.value
    ]


def places_of(state: State, typed: Iterable[str]) -> dict[str, Place]:
    """As `locate` finds each, but with one query for all that are written as they were recorded."""
    split = {text: addresses.split_place(text) for text in typed}
    hosts = defaultdict[str, dict[str, str]](dict)
    if paths := {path for _, path in split.values() if path.startswith("/")}:
        for host, path, kind in state.fetch(
            f"select host, path, kind from {state.entries(spans.among(paths))}"
        ):
            hosts[path][host] = kind
    found = {}
    for text, (named, path) in split.items():
        host = named or (next(iter(hosts[path])) if len(hosts[path]) == 1 else "")
        try:
            found[text] = (
                Place(host, path, hosts[path][host])
                if host in hosts[path]
                else locate(state, text, ever=True)
            )
        except NotFoundError:
            continue
    return found


def _check(wanted: Wanted) -> None:
    key, value = wanted.key, wanted.value or ""
    if not 0 < len(key) <= MAX_KEY or set(key) & set("=,") or names.printable(key) != key:
        raise UsageError(
            f"'{key[:MAX_KEY]}' cannot be a tag's key: that has 1 to {MAX_KEY} characters, and no '=', ',' or control characters"
        )
    if not (key + value).isascii() and names.decode(key + value).decode(errors="replace") != key + value:
        raise UsageError(f"the tag {key}={value} is not valid UTF-8; save the table as 'CSV UTF-8'")
    if key.lower() == QUOTA and value:
        try:
            units.parse_size(value)
        except UsageError as error:
            raise UsageError(f"the quota of {wanted.place}: {error}") from None
    if len(value) > MAX_VALUE or "\0" in value:
        raise UsageError(f"the value of the tag {key} must have at most {MAX_VALUE:,} characters, and no NUL")


def _taggings(
    sources: list[Source], wanted: list[Wanted], now: int, since: int | None
) -> Iterator[tuple[Source, Tagging]]:
    """Those that change something, each with a source that is to keep it."""
    tags, spellings = Tags(sources), dict[str, str]()
    at = max([now, *(tagging.at + 1 for source in sources for tagging in source.tags)])
    made_at = {(s.host, t.path, t.key): t.at for s in sources for t in reversed(s.tags)}  # the first of each
    for (host, path, _), key, value in wanted:
        key, here = spellings.setdefault(key.lower(), tags.spelt(key)), [s for s in sources if s.host == host]
        found = tags.nearest(key, host or "", path)
        own = found[1] if found and found[0] == path else None
        if value == (own and own.value) and (since is None or (own and own.since <= since)):
            continue
        around = [s for s in here if names.within(path, s.root) and not s.is_past]
        holders = (
            [max(around, key=lambda s: len(s.root))]
            if around
            else [s for s in here if names.within(s.root, path)]
        )
        # A value that the path inherited may already have been billed, if it held during a scan or for a day.
        settled = max([now - times.DAY, *(holder.scanned_at for holder in holders)])
        is_first = (host, path, key) not in made_at and not (
            found and made_at[host or "", found[0], key] < settled
        )
        start = since if since is not None else times.EARLIEST if is_first else now
        yield from ((holder, Tagging(path, key, value, at, start)) for holder in holders)


def _within_limit(source: Source) -> Source:
    if len(source.tags) > MAX_TAGGINGS:
        raise UsageError(
            f"{source.host}:{source.root} can keep at most {MAX_TAGGINGS:,} tags and changes of them; tag folders instead of their files"
        )
    return source
