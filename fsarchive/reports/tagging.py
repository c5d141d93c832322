"""Putting tags on paths, taking them off, and listing them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fsarchive import names, sql, times, units
from fsarchive.errors import NotFoundError, UsageError, option, system_errors
from fsarchive.output.formats import unguarded
from fsarchive.output.result import Result
from fsarchive.query.places import Place, Typed, locate
from fsarchive.reports.earlier_tags import under_earlier_names
from fsarchive.reports.forecast import QUOTA
from fsarchive.repository.catalog import Catalog, Tagging
from fsarchive.repository.owners import Owners
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.sources import addresses
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.units import counted
from fsarchive.views import tag_log
from fsarchive.views.directories import folder_totals
from fsarchive.views.filter import pairs
from fsarchive.views.state import State
from fsarchive.views.stays import stays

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
            if paths:
                lines.append(f"{title}: {counted(len(paths), 'path')}")
            lines += (f"  {names.printable(path)}" for path in paths)
        return "\n".join(lines)


def listed(state: State, place: Place) -> Result:
    """The tags in a place, and those that it inherits."""
    state, path = state.on(place.host), sql.literal(place.path)
    related = f"(is_within(path, {path}) or is_within({path}, path))"
    if place.host:
        related += f" and host = {sql.literal(place.host)}"
    tagged = f"(select * exclude (valid_to) from {state.tag_history(state.at)} where valid_to is null and {related})"
    there = _existing(state, {path for (path,) in state.fetch(f"select path from {tagged}")})
    return Result.of(state, f"select *, (host, path) not in ({there}) as gone from {tagged} order by all")


def _existing(state: State, paths: set[str]) -> str:
    span = spans.among(paths or {"/"})
    return f"select (host, path) from {state.entries(span)} union all select (host, path) from {folder_totals(state, span)}"


def _gone(state: State, asked: set[Place]) -> set[Place]:
    there = {place for (place,) in state.fetch(_existing(state, {place.path for place in asked}))}
    return {place for place in asked if (place.host, place.path) not in there}


def removal(state: State, place: Place, key: str) -> Wanted:
    found = state.tags.nearest(key.strip(), place.host or "", place.path)
    if not found or found[0] != place.path:
        inherited = f"; it has its value from {found[0]}" if found else ""
        raise NotFoundError(
            f"{place} has no tag '{key}' of its own{'; give the key alone' if '=' in key else inherited}"
        )
    return Wanted(place, key.strip(), None)


def apply(
    store: Store, state: State, wanted: Iterable[Wanted], now: int, since: int | None = None
) -> Retagged:
    """All of them in one commit, or none. Only the state's labels are looked at and changed."""
    from fsarchive.writing.writer import writing

    wanted, made = list(wanted), set[Tagging]()
    for each in wanted:
        _check(each)
    gone = _gone(state, {each.place for each in wanted})
    lives = stays(state, {(each.place.host or "", each.place.path) for each in wanted})
    moved = {place for place, life in lives.items() if len(life) > 1}

    def change(head: Snapshot) -> list[Catalog]:
        latest = replace(state, catalogs=tuple(head.catalog(catalog.id) for catalog in state.catalogs))
        added = _taggings(latest, wanted, gone, moved, now, since)
        made.clear()
        made.update(*added.values())
        for compartment, tagging in under_earlier_names(
            latest, added, lives, is_correction=since is not None
        ):
            added[compartment].append(tagging)
        return [head.catalog(compartment).with_tags(taggings) for compartment, taggings in added.items()]

    with system_errors(f"write to the archive {store.path}"), writing(store) as writer:
        writer.commit(change)
    paths = {(tagging.host, tagging.path) for tagging in made}
    past = sorted({str(each.place) for each in wanted if each.place in gone and each.value is not None})
    return Retagged(len(made), len(paths), sum(tagging.since == now for tagging in made), gone=past)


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
    typed = [
        f"{row[host_column]}:{row['path']}" if host_column and row[host_column] else row["path"]
        for row in rows
    ]
    found, values = places_of(state, typed), dict[tuple[Place, str], str | None]()
    if rows and not found:
        raise NotFoundError(f"none of the table's paths, such as {typed[0]}, is in the archive")
    for text, row in zip(typed, rows, strict=True):
        if text not in found:
            continue
        cells = {key: cell for key, cell in row.items() if key not in ("path", host_column) and cell}
        for key, value in pairs(cells):
            first = values.setdefault((found[text], key), value)
            if first != value:
                raise UsageError(f"the table gives {text} two values for {key}: '{first}' and '{value}'")
    unmatched = [text for text in dict.fromkeys(typed) if text not in found]
    return [Wanted(*tag, value) for tag, value in values.items()], unmatched


def changes_among(state: State, wanted: list[Wanted]) -> list[Wanted]:
    def is_change(place: Place, key: str, value: str | None) -> bool:
        return state.tags.own(place.host or "", place.path).get(state.tags.spelt(key)) != value

    return [each for each in wanted if is_change(*each)]


def places(state: State, subject: Typed | Iterable[Typed], *, or_tagged: bool = False) -> list[Place]:
    """A deleted folder can be tagged too, as it may still have to be billed.

    With `or_tagged`, `HOST:PATH` may also name a tagged folder whose sources have all been forgotten.
    """
    given = [subject] if isinstance(subject, str | bytes | os.PathLike) else list(subject)
    known = places_of(state, map(names.typed, given)) if len(given) > 1 else {}
    for host, paths in state.tags.folders(state.tags.periods).items() if or_tagged else ():
        known |= {f"{host}:{path}": Place(host, path) for path in paths}
    return [known.get(names.typed(each)) or locate(state, each, ever=True) for each in given]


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
    state: State,
    wanted: list[Wanted],
    gone: set[Place],
    moved: set[tuple[str, str]],
    now: int,
    since: int | None,
) -> dict[str, list[Tagging]]:
    """Those that change something, by the compartment that is to keep them."""
    made_at, first_made = now, dict[tuple[str, str, str], int]()
    kept_in = defaultdict[tuple[str, str, str], list[str]](list)
    for catalog in state.catalogs:
        for tagging in tag_log.read(state.store, catalog):
            tag = tagging.host, tagging.path, tagging.key.lower()
            made_at = max(made_at, tagging.made_at + 1)
            first_made.setdefault(tag, tagging.made_at)
            kept_in[tag].append(catalog.id)
    owners, spellings, added = Owners(state.catalogs), dict[str, str](), defaultdict[str, list[Tagging]](list)
    for place, key, value in wanted:
        host, path, key = (
            place.host or "",
            place.path,
            spellings.setdefault(key.lower(), state.tags.spelt(key)),
        )
        found, tag = state.tags.nearest(key, host, path), (host, path, key.lower())
        own = found[1] if found and found[0] == path else None
        reaches_back = since is None or (own and own.since <= since and (host, path) not in moved)
        if value == (own and own.value) and reaches_back:
            continue
        # A path that is gone may be the earlier name of a labelled folder.
        holders = owners.of_or_beneath(host, path, times.EARLIEST if place in gone else None)
        # A value that the path inherited may already have been billed, if it held during a scan or for a day.
        settled = max([now - times.DAY, *(source.scanned_at for _, source in holders)])
        has_history = tag in first_made or (found and first_made[host, found[0], key.lower()] < settled)
        start = now if has_history else times.EARLIEST
        tagging = Tagging(host, path, key, value, made_at, start if since is None else since)
        homes = [catalog.id for catalog, _ in holders] if value is not None else kept_in[tag]
        for compartment in set(homes):
            added[compartment].append(tagging)
    return added
