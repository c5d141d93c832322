"""The permissions of the folders above what a scan lists, which decide who can get to it."""

from collections import defaultdict
from dataclasses import replace
from itertools import starmap
from operator import attrgetter

from fsarchive import names
from fsarchive.repository.catalog import FolderAbove, Source
from fsarchive.repository.snapshot import Snapshot
from fsarchive.schema import IMPORTED, is_disk
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Tree
from fsarchive.tables import spans
from fsarchive.views.state import State
from fsarchive.views.visible import seen_with

_COLUMNS = ("mode", "uid", "gid", "acl", "has_acl")
_SINCE = attrgetter("since")


def with_folders_now(
    base: Snapshot, state: State, tree: Tree, scope: str, time: int, *, from_list: bool = False
) -> tuple[FolderAbove, ...]:
    """The record of the folders above, brought up to date by a scan of `scope`. `state` has just its source.

    A folder inside the root is noted only if it differs from its entry. A scan from a list, which
    may run every minute, notes any folder only if it has changed.
    """
    [source] = state.sources
    root = source.root
    if tree.origin == IMPORTED:
        everything = seen_with(base, base.all_auths())
        return (
            with_others_sightings(everything, source, imported_at=time).above
            if scope == root
            else source.above
        )
    if not is_disk(tree.origin):
        return source.above
    moved_from = tree.remount.then if isinstance(tree, LocalTree) else "/"
    noted = defaultdict[str, list[FolderAbove]](list)
    for folder in source.above:
        noted[folder.path].append(folder)
    entries = {each.path: each for each in _recorded(state, root, scope)}
    for path in sorted({*names.ancestors(scope), *noted}):
        # If a disk has moved, the recorded folders above its old mount point no longer lead to it.
        found = tree.stat(path).entries.to_pylist() if names.within(path, moved_from) else []
        permissions = {column: row.get(column) for row in found for column in _COLUMNS}
        is_whole = names.within(max(path, root, key=len), scope) and not from_list
        now = FolderAbove(path, time, **permissions, is_whole=is_whole)
        known = noted[path] or ([entries[path]] if path in entries else [])
        if names.within(path, root) or (from_list and known):
            last = replace(known[-1], since=time) if known else None
            noted[path] += [now] if found and last not in (now, replace(now, is_whole=True)) else []
        elif found or not known:
            noted[path] = _with_sighting(known, now)
    return tuple(folder for folders in noted.values() for folder in folders)


def with_others_sightings(state: State, source: Source, *, imported_at: int | None = None) -> Source:
    """The source with notes of what the others last saw of the folders above it, so that it does not depend on them.

    A listing tells nothing of those folders, so an import takes the sightings as its own.
    """
    others = state.on(source.host).narrowed(lambda other: other.id != source.id).withheld_as_null()
    above = names.ancestors(source.root)
    rows = others.entries(spans.among(above or [""]))
    query = f"select path, epoch_us(checked_at), {', '.join(_COLUMNS)} from {rows} where kind = 'dir'"
    seen = [*starmap(FolderAbove, others.fetch(query)), *(each for s in others.sources for each in s.above)]
    latest = {each.path: each for each in sorted(seen, key=_SINCE) if each.mode is not None}
    noted = list[FolderAbove]()
    for path in above:
        known = [each for each in source.above if each.path == path]
        if path in latest and imported_at:
            known = _with_sighting(known, replace(latest[path], since=imported_at, is_whole=True))
        elif path in latest and (known or source.is_imported):
            known = sorted([*known, replace(latest[path], is_whole=False)], key=_SINCE)
        noted += known
    return replace(source, above=(*noted, *(each for each in source.above if each.path not in above)))


def _with_sighting(known: list[FolderAbove], now: FolderAbove) -> list[FolderAbove]:
    """Of a run of equal sightings the last is kept too, as another source may have seen something else in between."""
    is_run = [replace(each, since=now.since) for each in known[-2:]] == [now, now]
    return [*(known[:-1] if is_run else known), now]


def folders_between(state: State, root: str) -> tuple[FolderAbove, ...]:
    """For a folder that becomes a source, from the record of the state's one source."""
    [outer] = state.sources
    if not outer.above and outer.root != "/":
        return ()
    noted = (each for each in outer.above_with_wholes if names.overlap(root, each.path))
    return tuple(sorted((*noted, *_recorded(state, outer.root, root)), key=lambda each: each.since))


def _recorded(state: State, root: str, path: str) -> list[FolderAbove]:
    """Each change of the permissions of the folders from a source's root down to a path's parent, oldest first."""
    between = names.ancestors(path)[names.depth(root) :]
    rows = state.as_of(None).withheld_as_null().versions(spans.among(between)) if between else None
    query = f"select path, epoch_us(valid_from), {', '.join(_COLUMNS)} from {rows} where kind = 'dir' order by 2, 1"
    changes, last = [], dict[str, object]()
    for folder, since, *permissions in state.fetch(query) if rows else ():
        if last.get(folder) != permissions:
            changes.append(replace(FolderAbove(folder, since, *permissions), is_whole=True))
        last[folder] = permissions
    return changes
