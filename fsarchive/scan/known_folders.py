"""One folder is one source, also under another host name or at another mount point."""

import os
from dataclasses import replace
from functools import partial

from fsarchive import names
from fsarchive.errors import ConfirmationError, option
from fsarchive.mounted import Disks, Recorded, local_tree
from fsarchive.posix import identity
from fsarchive.posix.mounts import Remount
from fsarchive.repository.catalog import Source
from fsarchive.repository.snapshot import Snapshot
from fsarchive.scan import plan
from fsarchive.scan.options import Options
from fsarchive.tables import spans
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered


def as_recorded(head: Snapshot, host: str | None, path: str, options: Options) -> tuple[str, str, Options]:
    """The host and path under which to record a folder of this machine. `host` is the one that the user named."""
    state = unfiltered(head.store, tuple(head.catalogs())).narrowed(lambda source: not source.has_moved_away)
    typed = host or identity.host_name(), path, options
    disks, owner = Disks(state), head.owner_of(typed[0], path)
    if owner and (owner[1].root == path or host) and disks.real_path(owner[1], path) == path:
        return typed
    # What another machine scanned is its own source, unless the user names that host.
    known = [each for each in disks.recorded(path) if disks.is_mine(each.source) or each.source.host == host]
    holding = [each for each in known if names.within(each.path, each.source.root)]
    # A folder that contains existing roots takes their host, if they all have the same one.
    places = {(each.source.host, each.path) for each in known}
    for each in holding or (known if len(places) == 1 and typed[:2] not in places else []):
        if host in (None, each.source.host):
            return (
                each.source.host,
                each.path,
                replace(options, open_tree=partial(local_tree, remount=each.remount)),
            )
    if options.yes or owner:
        return typed
    if first := next((each for each in holding if _has_entry(state, each)), None):
        raise _refusal(path, first.source.host, first.path, option("host", first.source.host))
    if inside := _inside(head, disks, typed):
        source, folder = inside[0]
        way = option("exclude", "/" + names.relative(folder, path))
        raise _refusal(folder, source.host, source.root, way)
    if alike := _look_alikes(disks, host, path):
        source = alike[0]
        raise ConfirmationError(
            f"{path} looks like {source.host}:{source.root}, but the system does not tell whether it is; nothing was "
            "recorded. To continue that history, mount it as it was then, "
            f"and add {option('host', source.host)}. "
            f"If it is another folder, add {option('yes', True)}"
        )
    return typed


def labelled_elsewhere(head: Snapshot, host: str, path: str) -> list[tuple[str, str]]:
    """The folders of a scan that another host name of this machine has labelled, each with its label; the innermost first."""
    disks, found = Disks(unfiltered(head.store, tuple(head.catalogs()))), {}
    others = [
        (c, s)
        for c, s in head.sources()
        if c.label and s.host != host and disks.is_mine(s) and not s.has_moved_away
    ]
    for catalog, source in sorted(others, key=lambda pair: len(pair[1].root)):
        root = disks.real_path(source, source.root)
        if root and names.overlap(root, path) and os.path.isdir(names.decode(root)):
            found[max(root, path, key=len)] = catalog.label
    unlabelled = (
        each for each in found.items() if not ((owner := head.owner_of(host, each[0])) and owner[0].label)
    )
    return sorted(unlabelled, key=lambda each: -len(each[0]))


def _refusal(folder: str, host: str, path: str, way: str) -> ConfirmationError:
    return ConfirmationError(
        f"{folder} is recorded already as {host}:{path}, and would count twice; nothing was recorded. "
        f"Scan with {way}, or forget that record first. To record it a second time, add {option('yes', True)}"
    )


def _has_entry(state: State, known: Recorded) -> bool:
    rows = state.only(known.source).stored(spans.only(known.path))
    return bool(state.fetch(f"select 1 from {rows}"))


def _inside(head: Snapshot, disks: Disks, typed: tuple[str, str, Options]) -> list[tuple[Source, str]]:
    """The sources that the scan would go through under another name, each with where its root is now."""
    host, path, _ = typed
    roots = ((s, disks.real_path(s, s.root)) for s in disks.near(path).sources if disks.is_mine(s))
    found = [
        (s, root)
        for s, root in roots
        if root and names.within(root, path) and (s.host, s.root) != (host, root)
    ]
    if not found:
        return []
    job = plan.main_job(head, host, path, replace(typed[2], label=None))
    return [(s, root) for s, root in found if job.has_folder(root) and job.reaches(job.limits(), root)]


def _look_alikes(disks: Disks, host: str | None, path: str) -> list[Source]:
    """This machine's sources that may be this folder: they are not at their recorded path, and their disks
    have no known id.
    """
    now, found = disks.holder(path), []
    for source in (
        s
        for s in disks.near(path).sources
        if host in (None, s.host) and s.volume is None and disks.is_mine(s)
    ):
        root = Remount(names.nearest(source.root, source.mounts) or "/", now.path).real(source.root)
        overlaps = names.overlap(root, path)
        if (
            overlaps
            and not (disks.find(source) or disks.volume(now))
            and disks.has_recorded_names(source, root)
        ):
            found.append(source)
    return found
