"""What a compartment holds, as the immutable records of its JSON documents. Times are microseconds."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from fsarchive import names
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.repository.settings import Settings
from fsarchive.schema import IMPORTED, is_disk
from fsarchive.sql import literal
from fsarchive.storage.files import PUBLIC, File, Files, Key
from fsarchive.times import LATEST

T = TypeVar("T", int, int | None)
Json = dict[str, Any]


@dataclass(frozen=True)
class Covered:
    name: str
    first: Key
    last: Key


@dataclass(frozen=True)
class PartsIndex:
    """The names and the summary of some parts of the current entries. Some of those may have been replaced since."""

    parts: tuple[Covered, ...]
    summary: File | None
    names: File | None = None  # imports by 0.3.0 and earlier lack these three
    endings: File | None = None
    trigrams: File | None = None
    prefixes: File | None = None

    def files(self) -> Files:
        return tuple(filter(None, (self.summary, self.names, self.endings, self.trigrams, self.prefixes)))


@dataclass(frozen=True)
class Table:
    """Versioned rows: those that hold now, in parts with disjoint key ranges, and those superseded."""

    current: Files = ()
    history: Files = ()
    indexes: tuple[PartsIndex, ...] = ()

    def files(self, *, indexes: bool = True) -> Iterator[File]:
        for file in (*self.current, *self.history):
            yield from (file, *file.secured)
        yield from (file for index in self.indexes if indexes for file in index.files())

    @cached_property
    def indexed(self) -> list[tuple[PartsIndex, dict[int, File]]]:
        """Each index that still covers current parts, with those parts by their numbers in the index."""
        current = {part.name: part for part in self.current}
        found = (
            (
                index,
                {
                    number: current[part.name]
                    for number, part in enumerate(index.parts)
                    if part.name in current
                },
            )
            for index in self.indexes
        )
        return [(index, parts) for index, parts in found if parts]

    @cached_property
    def unindexed(self) -> Files:
        covered = {part.name for index in self.indexes for part in index.parts}
        return tuple(part for part in self.current if part.name not in covered)

    def with_only_name_indexes(self) -> Table:
        return replace(self, indexes=tuple(index for index in self.indexes if index.names))

    def without_stale_indexes(self) -> Table:
        """Drop the indexes of replaced parts, as they may hold names that must leave the archive."""
        return replace(
            self, indexes=tuple(index for index, parts in self.indexed if len(parts) == len(index.parts))
        )


_EMPTY = Table()


@dataclass(frozen=True)
class Limits:
    """Where a source's scans stopped, up to some time."""

    deepest: int = 0  # the depth of the folders that were not entered; 0: none
    only_folders: bool = False
    mounts: tuple[str, ...] = ()  # those that were not entered
    until: int = LATEST  # LATEST: until the next scan

    def __bool__(self) -> bool:
        return bool(self.deepest or self.only_folders or self.mounts)


@dataclass(frozen=True)
class FolderAbove:
    """The permissions that a folder above a source's root has had since some time."""

    path: str
    since: int
    mode: int | None = None
    uid: int | None = None
    gid: int | None = None
    acl: str | None = None
    has_acl: bool | None = None
    # Whether the scan that saw it also went over all that the source holds beneath it. 0.3.0 did not say.
    is_whole: bool | None = None

    def without_owners(self) -> FolderAbove:
        """With only the rights that everyone has."""
        if self.mode is None or self.has_acl is not False:
            return FolderAbove(self.path, self.since, is_whole=self.is_whole)
        return FolderAbove(
            self.path,
            self.since,
            (self.mode >> 6 & self.mode >> 3 & self.mode & 5) * 0o111,
            -1,
            -1,
            None,
            False,
            self.is_whole,
        )


class Tagging(NamedTuple):
    """A tag was put on a path, or taken off."""

    host: str
    path: str
    key: str
    value: str | None
    made_at: int  # a later one overrules it
    since: int  # from when it holds
    by_scan: bool = False  # whether a scan made it, because the folder had moved


@dataclass(frozen=True)
class Source:
    id: str
    host: str
    root: str
    settings: Settings = field(default_factory=Settings)
    origin: str | None = None  # how it was last reached: see `machine`, `url` and `is_imported`
    mounts: dict[str, str | None] = field(default_factory=dict)  # the root's mount and those beneath: volumes
    # By volume ("" if unknown): its image file, or "memory".
    backing: dict[str, str] = field(default_factory=dict)
    whole_since: int | None = None  # since when its scans have found its root to be the top of a disk
    listing_ends: dict[str, dict[str, int]] = field(default_factory=dict)  # see `scan/listing_ends`
    head: str | None = None  # the latest scan
    scanned_at: int = 0  # the time of that scan
    fully_scanned_at: int = 0  # that of the latest scan of the root. The run log has the refreshes since
    listed_at: int = 0  # that of the latest scan from a list of changes
    has_only_lists: bool = False  # whether all scans since the full one are known to be from lists
    earlier_limits: tuple[Limits, ...] = ()  # the oldest first; `settings` has the present ones
    excludes_since: int = 0  # the scans before this time had other excludes than `settings` has
    pruned: tuple[tuple[int, int], ...] = ()  # pairs of kept scans between which all scans were pruned
    verified_at: int = 0  # when `verify` last changed a flag, which it does without a scan
    has_links: bool = False
    outdated_in: tuple[str, ...] | None = None  # see `parts_with_outdated_names`
    has_newest: bool = False  # whether its totals have the newest times, which those of format 1 lack
    has_moves: bool = False  # whether its table has the moves in all its history, which older formats lack
    above: tuple[FolderAbove, ...] = ()  # the oldest first
    is_earlier_name: bool = False  # it has its label only because a labelled folder once had this path
    tables: dict[str, Table] = field(default_factory=dict)  # by their names in the registry

    @property
    def has_moved_away(self) -> bool:
        """Whether it holds only history, because its folder has moved away.

        Its path then belongs to the surrounding source again.
        """
        return self.is_earlier_name and not self.entries.current

    @property
    def has_refreshes(self) -> bool:
        """Whether a folder may have been scanned since the last full scan."""
        return self.fully_scanned_at < self.scanned_at and not self.has_only_lists

    @property
    def owned_until(self) -> int | None:
        return self.scanned_at if self.has_moved_away else None

    @property
    def is_imported(self) -> bool:
        return self.origin == IMPORTED

    @property
    def above_with_wholes(self) -> Iterator[FolderAbove]:
        """Where 0.3.0 did not say, a note inside the root is taken for that of a refresh."""
        for each in self.above:
            is_above_root = not names.within(each.path, self.root)
            yield replace(each, is_whole=is_above_root) if each.is_whole is None else each

    @property
    def has_no_acls(self) -> bool:
        return self.is_imported and self.settings.no_acls

    @property
    def is_disk(self) -> bool:
        return is_disk(self.origin)

    @property
    def machine(self) -> str | None:
        """The id of the machine that scanned its own disk, if it has one."""
        return self.origin if self.is_disk else None

    @property
    def url(self) -> str:
        """That of its server, bucket or zip file; empty if it has none."""
        return "" if self.is_disk or self.is_imported else self.origin or ""

    @property
    def is_zip(self) -> bool:
        return self.url.startswith("zip::")

    def table(self, name: str) -> Table:
        return self.tables.get(name, _EMPTY)

    @property
    def entries(self) -> Table:
        return self.table("entries")

    @property
    def totals(self) -> Table:
        return self.table("totals")

    @property
    def moves(self) -> Table:
        return self.table("moves")

    @property
    def parts_with_outdated_names(self) -> set[str] | None:
        """The names of the only parts that may have a hard link with the link count 1; None if that is not known."""
        if self.outdated_in is None:
            return None
        parts = {*self.outdated_in}
        return None if parts and not parts <= {part.name for part in self.entries.current} else parts

    def with_moves_of(self, later: Source) -> Source:
        """A scan of another source may add to them, even while this one is being scanned."""
        tables = {"moves": later.moves} if "moves" in later.tables else {}
        return replace(self.with_tables(**tables), has_moves=later.has_moves)

    def contains(self, other: Source) -> bool:
        """Whether another source lies in this one's folder."""
        return other.host == self.host and other.id != self.id and names.within(other.root, self.root)

    def with_tables(self, **tables: Table) -> Source:
        return replace(self, tables=self.tables | tables)

    def without_owners_above(self) -> Source:
        """Used if owners or permissions are secured columns, because the documents that hold `above` are not
        secured.
        """
        above, last = [], dict[str, FolderAbove]()
        for folder in (folder.without_owners() for folder in self.above):
            if folder.path not in last or replace(last[folder.path], since=folder.since) != folder:
                above.append(folder)
                last[folder.path] = folder
        return replace(self, above=tuple(above))

    def with_each_table(self, change: Callable[[str, Table], Table]) -> Source:
        return replace(self, tables={name: change(name, table) for name, table in self.tables.items()})

    @cached_property
    def limits(self) -> Limits:
        settings = self.settings
        deepest = names.depth(self.root) + settings.max_depth if settings.max_depth else 0
        inside = (path for path in self.mounts if path != self.root and names.within(path, self.root))
        mounts = tuple(sorted(inside)) if settings.one_file_system else ()
        return Limits(deepest, settings.only == "folders", mounts)

    @property
    def excludes(self) -> tuple[str, ...]:
        return (*self.settings.exclude, *self.settings.host_exclude)

    def limits_at(self, time: int | None) -> Limits:
        time = LATEST - 1 if time is None else self.last_kept_time(time)
        return next((each for each in self.earlier_limits if time < each.until), self.limits)

    def with_limits_of(self, earlier: Source | None, until: int) -> Source:
        """The source with the limits of the scans that it takes over, from its former self or from another."""
        if not earlier:
            return self
        ended = [each for each in earlier.earlier_limits if each.until < LATEST]
        last = earlier.limits_at(None)
        if last != self.limits:
            ended.append(replace(last, until=until))
        since = min(earlier.excludes_since, until) if earlier.excludes == self.excludes else until
        return replace(self, earlier_limits=tuple(ended), excludes_since=since)

    def with_only_mounts(self, keep: Callable[[str], bool]) -> Source:
        """Of the present ones, and of those at which earlier scans stopped."""
        earlier = (replace(each, mounts=tuple(filter(keep, each.mounts))) for each in self.earlier_limits)
        mounts = {path: volume for path, volume in self.mounts.items() if keep(path)}
        return replace(self, mounts=mounts, earlier_limits=tuple(earlier))

    def last_kept_time(self, time: T) -> T | int:
        """A time in a pruned period becomes that of the last kept scan before it."""
        return next(
            (since for since, until in self.pruned if time is not None and since <= time < until), time
        )

    @property
    def volume(self) -> str | None:
        return self.mounts.get(names.nearest(self.root, self.mounts) or "")

    @property
    def mount_point(self) -> str:
        """That of the disk which holds its root; `/` for what is no disk."""
        return (self.is_disk and names.nearest(self.root, self.mounts)) or "/"

    def files(self) -> Iterator[File]:
        return (file for table in self.tables.values() for file in table.files())


@dataclass(frozen=True)
class Contents:
    """Stored bytes. A document of its own, since it grows large and few queries need it."""

    pieces: Files = ()
    packs: Files = ()
    recipes: Files = ()  # with the packs, all that is needed to write the pieces again
    removals: int = 0  # how often contents were dropped or moved; a scan relies on those that it found

    def files(self) -> Files:
        return (*self.pieces, *self.packs, *self.recipes)


@dataclass(frozen=True)
class Forgotten:
    """A hash of a forgotten path. It keeps a merge from bringing the path back, without storing the path.

    A merge leaves the path out of a source for as long as that has records of it from before `at`.
    """

    salt: str
    sha256: str
    depth: int
    at: int

    @staticmethod
    def of(host: str, path: str, at: int) -> Forgotten:
        salt = os.urandom(8).hex()
        return Forgotten(
            salt, hashlib.sha256(f"{salt}{host}:{path}".encode()).hexdigest(), names.depth(path), at
        )

    @staticmethod
    def of_tags(host: str, path: str, at: int) -> Forgotten:
        """For a path at which entries may stay, such as a forgotten folder's earlier name."""
        return Forgotten.of(f"{host}:tags", path, at)

    def covers(self, tagging: Tagging) -> bool:
        if tagging.made_at > self.at or names.depth(tagging.path) < self.depth:
            return False
        path = [*names.ancestors(tagging.path), tagging.path][self.depth]
        return self.matches(tagging.host, path) or self.matches(f"{tagging.host}:tags", path)

    def matches(self, host: str, path: str) -> bool:
        return hashlib.sha256(f"{self.salt}{host}:{path}".encode()).hexdigest() == self.sha256

    def condition(self, host: str) -> str:
        return f"sha256({literal(f'{self.salt}{host}:')} || path) = {literal(self.sha256)}"


@dataclass(frozen=True)
class Catalog:
    id: str = PUBLIC
    label: str = ""
    sources: tuple[Source, ...] = ()
    # Each has `host`, `key`, `value`, `changed_at`, `removed` and the archive of `origin`. Only ours drive our scans.
    conf: tuple[Json, ...] = ()
    running: dict[str, Json] = field(default_factory=dict)  # by lease: the scan that its writer began
    scans: Files = ()
    errors: Files = ()
    tags: Files = ()
    new_tags: tuple[Tagging, ...] = ()  # not in those files yet; a commit writes them
    contents: File | None = None
    forgotten: tuple[Forgotten, ...] = ()
    declared: tuple[DeclaredTable, ...] = ()  # in their `age_order`
    unfinished: tuple[
        tuple[str, str], ...
    ] = ()  # hosts and folders whose bytes were stored, but no records yet

    def source(self, source_id: str) -> Source | None:
        return next((source for source in self.sources if source.id == source_id), None)

    def with_sources(self, *changed: Source) -> Catalog:
        by_id = {source.id: source for source in (*self.sources, *changed)}
        return replace(self, sources=tuple(sorted(by_id.values(), key=lambda s: (s.host, s.root))))

    def with_unfinished(self, places: Iterable[tuple[str, str]]) -> Catalog:
        return replace(self, unfinished=tuple(sorted({*self.unfinished, *places})))

    def unfinished_at(self, host: str, path: str) -> list[str]:
        """The unfinished folders that hold a path, or lie in it."""
        return [folder for its, folder in self.unfinished if its == host and names.overlap(folder, path)]

    @property
    def has_tags(self) -> bool:
        return bool(self.tags or self.new_tags)

    def with_tags(self, added: Iterable[Tagging]) -> Catalog:
        return replace(self, new_tags=(*self.new_tags, *added))

    def with_only_tags(self, taggings: Iterable[Tagging]) -> Catalog:
        return replace(self, tags=(), new_tags=tuple(taggings))

    def files(self) -> Files:
        """The catalog's own files, without those of its sources and contents."""
        declared = (file for table in self.declared for file in table.files)
        return (*self.scans, *self.errors, *self.tags, *declared, *filter(None, [self.contents]))

    def with_declared_files(self, change: Callable[[Files], Files]) -> Catalog:
        return replace(
            self, declared=tuple(replace(table, files=change(table.files)) for table in self.declared)
        )

    def declared_as(self, key: tuple[str, str]) -> DeclaredTable | None:
        return next((table for table in self.declared if table.key == key), None)

    def configured(self, host: str) -> list[Json]:
        return [row for row in self.conf if row["host"] == host and not row["removed"]]

    def folder(self, source: Source) -> str:
        return f"{self.id}/sources/{source.id}"
