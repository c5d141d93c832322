"""The permissions of the folders above what a scan lists, which decide who can get to it."""

from collections import defaultdict
from dataclasses import replace

from fsarchive import names
from fsarchive.repository import spans
from fsarchive.repository.catalog import FolderAbove
from fsarchive.repository.state import State
from fsarchive.scan.job import Job
from fsarchive.schema import IMPORTED, is_disk
from fsarchive.sources.local import LocalTree

_COLUMNS = ("mode", "uid", "gid", "acl", "has_acl")


def with_folders_now(job: Job, time: int) -> tuple[FolderAbove, ...]:
    """The source's record of the folders above, brought up to date.

    A folder inside the root is noted only if it differs from its entry.
    """
    root, tree = job.source.root, job.tree
    if tree.origin == IMPORTED:
        return _with_what_is_recorded(job, time)
    if not is_disk(tree.origin):
        return job.source.above
    moved_from = tree.remount.then if isinstance(tree, LocalTree) else "/"
    noted = defaultdict[str, list[FolderAbove]](list)
    for folder in job.source.above:
        noted[folder.path].append(folder)
    entries = {each.path: each for each in _recorded(job.state, root, job.scope)}
    for path in sorted({*names.ancestors(job.scope), *noted}):
        # If a disk has moved, the recorded folders above its old mount point no longer lead to it.
        found = tree.stat(path).entries.to_pylist() if names.within(path, moved_from) else []
        now = FolderAbove(path, time, **{column: row.get(column) for row in found for column in _COLUMNS})
        known = noted[path] or ([entries[path]] if path in entries else [])
        same = [replace(each, since=time) == now for each in known[-2:]]
        if names.within(path, root):
            noted[path] += [now] if found and same[-1:] != [True] else []
        elif found or not known:
            # The last sighting is kept too, as another source may have seen something else in between.
            noted[path] = [*(known[:-1] if same == [True, True] else known), now]
    return tuple(folder for folders in noted.values() for folder in folders)


def _with_what_is_recorded(job: Job, time: int) -> tuple[FolderAbove, ...]:
    """A listing tells nothing of the folders above. What other sources know is noted, as prune may drop their rows."""
    noted, last = list(job.source.above), {each.path: each for each in job.source.above}
    others = State.seen_with(job.base, job.base.all_auths()).on(job.source.host).lenient()
    above = names.ancestors(job.source.root)
    query = f"select path, {', '.join(_COLUMNS)} from {others.entries(spans.among(above or ['']))} where kind = 'dir'"
    for path, *permissions in others.fetch(query):
        now = FolderAbove(path, time, *permissions)
        if now.mode is not None and (path not in last or replace(last[path], since=time) != now):
            noted.append(now)
    return tuple(noted)


def folders_between(state: State, root: str) -> tuple[FolderAbove, ...]:
    """For a folder that becomes a source, from the record of the state's one source."""
    [outer] = state.sources
    if not outer.above and outer.root != "/":
        return ()
    noted = (each for each in outer.above if names.within(root, each.path) or names.within(each.path, root))
    return tuple(sorted((*noted, *_recorded(state, outer.root, root)), key=lambda each: each.since))


def _recorded(state: State, root: str, path: str) -> list[FolderAbove]:
    """Each change of the permissions of the folders from a source's root down to a path's parent, oldest first."""
    between = names.ancestors(path)[names.depth(root) :]
    rows = state.as_of(None).lenient().versions(spans.among(between)) if between else None
    query = f"select path, epoch_us(valid_from), {', '.join(_COLUMNS)} from {rows} where kind = 'dir' order by 2, 1"
    changes, last = [], dict[str, object]()
    for folder, since, *permissions in state.fetch(query) if rows else ():
        if last.get(folder) != permissions:
            changes.append(FolderAbove(folder, since, *permissions))
        last[folder] = permissions
    return changes
