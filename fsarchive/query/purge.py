"""`find -0` as a list for `rm`.

A local path is printed only if it, and everything in it, passes the filters now. A derived value holds for as
long as the file is as it was recorded.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import groupby, islice
from operator import itemgetter

import pyarrow as pa

from fsarchive import names
from fsarchive.errors import UsageError, option
from fsarchive.mounted import Disks
from fsarchive.output.result import Result
from fsarchive.posix import access_times, identity
from fsarchive.query.purge_folders import Contents, Folder, spared_folders
from fsarchive.repository.catalog import Source
from fsarchive.repository.owners import Owners
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Task
from fsarchive.sources.walk import Walk
from fsarchive.storage import duck
from fsarchive.units import counted
from fsarchive.views.filter import Filter
from fsarchive.views.state import State

_AT_ONCE = 8192
# Stands for the names in a folder that are no root or mount point, so that one look-up serves them all.
_ANY_NAME = "\0"
_SPARED = "they are folders with something in them that does not match, or was not scanned"
_NO_ATIME = "no access time is kept (noatime, chattr +A), or the file cannot be opened to ask; go by mtime"
_UNWATCHED = "their scans ignore inodes and ctimes, so a derived value may be from before an edit"
_UNSEEN = "they are folders on another machine, and may hold what does not match"

_VERSION = "concat_ws(' ', kind, json_array(size, epoch_us(mtime), mtime_ns, epoch_us(ctime), ctime_ns))"

Hit = tuple[str, str, str]  # parent, name, and what must not have changed: the kind, or a file's `_VERSION`


def raw_paths(
    state: State,
    found: Result,
    contents: Result,
    filters: Filter,
    warn: Callable[[str], None],
    *,
    named: bool,
    placed: bool,
) -> Iterator[bytes]:
    """`contents` has the entries that may be deleted along with a found folder.

    `named` says that the user named the hits' host, and `placed` that they named a folder that holds them.
    """
    if any(None in values for values in filters.derived_values.values()):
        raise UsageError(
            f"-0 needs a value in {option('derived')}, as a file that has none may never have been looked into"
        )
    found = found.then(f"select distinct host, parent, name, {_kind(filters)} as kind from result").computed()
    disks = Disks(state)
    hosts = found.tally("host")
    for host in sorted(hosts.keys() - {identity.host_name()}) if not named else ():
        if not (placed and any(map(disks.find, state.on(host).sources))):
            raise UsageError(
                f"-0 prints no host, and {counted(hosts[host], 'path')} would be {host}'s; "
                f"name one host with {option('host')}"
            )
    checker = _Checker(state, disks, filters, named)
    if found.where("kind = 'dir'"):  # before anything is printed, and so deleted
        inside = Contents(contents, replace(filters, kind=None).live_condition(state.at), filters.needs_atime)
        checker.spared = spared_folders(state, found, inside, checker.real_folder)
    return _checked(found, checker, warn)


def _kind(filters: Filter) -> str:
    return _VERSION if filters.derived_values else "kind"


def _last_names(paths: Iterable[str]) -> set[str]:
    return {names.split(path)[1] for path in ("/", *paths)}


def _checked(found: Result, checker: "_Checker", warn: Callable[[str], None]) -> Iterator[bytes]:
    hits = found.then("from result order by all").rows()
    for source, rows in groupby(hits, checker.source_of):
        while batch := [row[1:] for row in islice(rows, _AT_ONCE)]:
            yield from checker.passing(source, batch)
    for reason, count in (+checker.passed_over).items():
        warn(f"Passed over {counted(count, 'path')}: {reason}.")


class _Checker:
    def __init__(self, state: State, disks: Disks, filters: Filter, named: bool) -> None:
        self.passed_over, self.spared = Counter[str](), set[Folder]()
        self._owners = Owners(state.catalogs)
        self._disks, self._named, self._tree = disks, named, LocalTree()
        self._condition, self._needs_atime = filters.live_condition(state.at), filters.needs_atime
        self._kind, self._db = _kind(filters), duck.connect()
        self._roots = _last_names(source.root for catalog in state.catalogs for source in catalog.sources)
        self._source_at = lru_cache(_AT_ONCE)(self._look_up_source)

    def source_of(self, row: tuple[str, ...]) -> Source:
        host, parent, name, _ = row
        return self._source_at(host, parent, name if name in self._roots else _ANY_NAME)

    def _look_up_source(self, host: str, parent: str, name: str) -> Source:
        return next(self._owners.around(host, names.join(parent, name)))[1]

    def real_folder(self, folder: Folder) -> str | None:
        """Where a folder is now, unless the filters cannot be tested there, or it has left the folder around it."""
        own, *outer = (source for _, source in self._owners.around(*folder))
        real = self._real(own, folder[1])
        if not real or self._lacks_atime(real):
            return None
        remount = self._disks.find(outer[0]) if outer and own.root == folder[1] else None
        return real if not remount or remount.real(own.root) == real else None

    def passing(self, source: Source, hits: list[Hit]) -> Iterator[bytes]:
        if self._kind == _VERSION and source.settings.ignore_inodes:
            self.passed_over[_UNWATCHED] += len(hits)
            return
        here: list[Hit] = []  # by their real paths
        for (parent, name, kind), real in zip(hits, self._real_keys(source, hits), strict=True):
            if real:
                if self._needs_atime and self._lacks_atime(names.join(*real)):
                    self.passed_over[_NO_ATIME] += 1
                elif kind == "dir" and (source.host, names.join(parent, name)) in self.spared:
                    self.passed_over[_SPARED] += 1
                else:
                    here.append((*real, kind))
            elif not self._is_for_another_machine(source, path := names.join(parent, name)):
                self.passed_over[f"the disk of {source.host}:{source.root} is not mounted here"] += 1
            elif kind == "dir":
                self.passed_over[_UNSEEN] += 1
            else:
                yield names.decode(path)
        keys, wanted = dict.fromkeys(hit[:2] for hit in here), set(here)
        live = [names.join(hit[0], hit[1]) for hit in self._still_matching(keys) if hit in wanted]
        self.passed_over["gone or unreadable, or the filters no longer hold"] += len(keys) - len(live)
        yield from map(names.decode, live)

    def _real_keys(self, source: Source, hits: list[Hit]) -> Iterator[tuple[str, str] | None]:
        """Where each hit is now. A folder's entries are all on its disk, but for mount points, then or now."""

        @cache
        def look_up(parent: str, name: str) -> tuple[str, str] | None:
            real = self._real(source, names.join(parent, name))
            return names.split(real) if real else None

        self._disks.find(source)  # which may set off an automounter
        points = _last_names([*source.mounts, *self._disks.table])
        for parent, name, _ in hits:
            if name in points:
                yield look_up(parent, name)
            else:
                real = look_up(parent, _ANY_NAME)
                yield real and (real[0], name)

    def _real(self, source: Source, path: str) -> str | None:
        is_listed_here = source.is_imported and source.host == identity.host_name()
        return path if is_listed_here else self._disks.real_path(source, path)

    def _lacks_atime(self, real: str) -> bool:
        if not self._needs_atime:
            return False
        options = self._disks.holder(real).options.split(",")
        return "noatime" in options or access_times.may_lack_atime(names.decode(real))

    def _is_for_another_machine(self, source: Source, path: str) -> bool:
        """Whether the path is meant for use on another machine.

        A portable disk's path is not, while something else is at that path.
        """
        is_taken = self._disks.is_mine(source) and os.path.lexists(names.decode(path))
        return self._named and source.host != identity.host_name() and not is_taken

    def _still_matching(self, keys: Collection[tuple[str, str]]) -> list[Hit]:
        tables = [self._tree.stat("/").entries] if ("", "/") in keys else []
        tasks = [
            Task(parent, None, names.decode("".join(f"{name}\0" for _, name in siblings)))
            for parent, siblings in groupby(keys, itemgetter(0))
            if parent
        ]
        tables += (listing.entries for listing in Walk(self._tree, tasks, lambda _: [], 64))
        if not tables:
            return []
        with duck.named(self._db, pa.concat_tables(tables)) as live:
            query = f"select parent, name, {self._kind} from {live} where {self._condition} order by all"
            return self._db.execute(query).fetchall()
