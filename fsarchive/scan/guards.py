"""Telling an unmounted share or another disk from files that were deleted."""

from dataclasses import replace

from fsarchive import names
from fsarchive.errors import AccessError, ConfirmationError, NotFoundError, UsageError, option
from fsarchive.posix import identity
from fsarchive.posix.mounts import Space
from fsarchive.scan.extent import Extent
from fsarchive.scan.job import Job
from fsarchive.schema import is_disk
from fsarchive.sources.local import LocalTree
from fsarchive.sources.tree import Gap, Listing, Measurable, Task
from fsarchive.storage.files import Key
from fsarchive.tables import spans

_KEPT = "its entries are kept as last seen. `fsarchive ingest --yes` records it as it is now"


class Missing(NotFoundError):
    """A recorded folder is gone although its disk is still there, so the record of its files is in doubt."""


class Guards:
    """Watches the folders where a whole disk can go missing: the root and the mount points."""

    def __init__(self, job: Job) -> None:
        self._job, self._before = job, job.source.mounts
        self._now = job.tree.mounts(job.source.root, self._before)
        limits = job.limits()
        # A disk is missing also if an archive is mounted in its place.
        limits = replace(limits, pseudo_mounts=limits.pseudo_mounts - self._before.keys())
        # Mount points in a nested source are left to that source, which may have a label that hides them.
        self._now = {
            path: volume for path, volume in self._now.items() if not names.nearest(path, limits.elsewhere)
        }
        points = {job.source.root, *self._before, *self._now}
        points = {path for path in points if job.extent.holds(path) and job.reaches(limits, path)}
        self._entered = {*points, names.nearest(job.scope, self._now)}
        self._watched = [] if job.options.yes else sorted(filter(self._had_children, points))
        self._unexplained = set(self._watched)
        self.unmounted: dict[str, Gap] = {}

    def check_before(self) -> None:
        """Refuse what cannot be scanned at all.

        Skip the mount points that now have another disk, and keep their record.
        """
        job, found = self._job, self._job.tree.stat(self._job.scope)
        kinds, moved = found.entries["kind"].to_pylist(), self._other_disk(job.scope)
        if kinds != ["dir"]:
            self._check_missing(kinds, found.gaps, moved)
        elif moved and not job.options.yes:
            if not job.nested and not self._is_empty(job.scope):
                raise ConfirmationError(
                    f"{job.scope} {moved}; nothing was recorded. To keep the two apart, name this one with "
                    f"{option('host', 'NAME')}. To take it for the same source, add {option('yes', True)}"
                )
            self._take_as_unmounted(job.scope, moved)
        elif not job.source.head:
            top = job.tree.list([Task(job.scope)])
            if not len(top.entries) and top.gaps and top.gaps[0].path == job.scope:
                raise AccessError(f"cannot list {job.scope}: {top.gaps[0].message}")
        for path in self._watched:
            if reason := self._other_disk(path):
                self._take_as_unmounted(path, reason)

    def note(self, listing: Listing) -> None:
        """A folder is not suspect once the listing has a row or a gap that explains it."""
        if not self._unexplained:
            return
        self._unexplained -= set(listing.entries["parent"].unique().to_pylist())
        if gaps := {gap.path for gap in listing.gaps}:
            self._unexplained -= {names.split(path)[0] for path in gaps}
            self._unexplained = {path for path in self._unexplained if not names.nearest(path, gaps)}

    def check_emptied(self, low: Key, high: Key, reached: Key) -> list[Gap]:
        """Before a range of keys is written, look at its mount points of which the walk has shown nothing.

        An empty one keeps its old record, since a share can drop out during a scan. Returns the new gaps.
        """
        job, known = self._job, set(self.unmounted)
        for path in sorted(self._unexplained):
            if not Extent.of([path]).meets(low, high) or names.nearest(path, self.unmounted):
                continue
            # If a nested root is missing from its own disk, it was deleted like any other folder.
            if job.nested and path not in self._before and not job.has_folder(path):
                continue
            found = job.tree.list([Task(path)])
            will_be_explained = (path, "") >= reached and any(gap.kind == "unlisted" for gap in found.gaps)
            if not len(found.entries) and not will_be_explained:
                self._take_as_unmounted(
                    path, "is suddenly empty or gone, as if its disk or share were not mounted"
                )
        return [gap for path, gap in self.unmounted.items() if path not in known]

    def mounts(self) -> dict[str, str | None]:
        """The mounts that the source should remember: the present ones, plus the old ones where this scan did
        not look.
        """
        extent, root = self._job.extent, self._job.source.root

        def looked_at(path: str) -> bool:
            path = max(path, root, key=len)
            return extent.holds(path) and not names.nearest(path, self.unmounted)

        old = {path: volume for path, volume in self._before.items() if not looked_at(path)}
        return old | {path: volume for path, volume in self._now.items() if looked_at(path)}

    def backing(self) -> dict[str, str]:
        tree, volumes = self._job.tree, {volume or "" for volume in self.mounts().values()}
        seen = {volume or "" for volume in self._now.values()}
        now = tree.backing(self._now) if isinstance(tree, LocalTree) else {}
        known = {
            volume: path for volume, path in self._job.source.backing.items() if volume not in seen
        } | now
        return {volume: path for volume, path in known.items() if volume in volumes}

    def whole_since(self, now: int) -> int | None:
        """As `Source.whole_since`. A machine's own name stands for more than one of its disks."""
        source, tree = self._job.source, self._job.tree
        if not self._job.is_full or source.root in self.unmounted:
            return source.whole_since
        is_top = isinstance(tree, LocalTree) and tree.is_top_of_volume(source.root)
        return (source.whole_since or now) if is_top and source.host != identity.host_name() else None

    def spaces(self) -> dict[str, Space]:
        """Of the volumes that this scan has entered."""
        tree, mounts = self._job.tree, self.mounts()
        entered = [p for p, volume in self._now.items() if p in self._entered and mounts.get(p, "") == volume]
        reached = (
            point
            for point in entered
            if not names.nearest(max(point, self._job.scope, key=len), self.unmounted)
        )
        return tree.spaces(reached) if isinstance(tree, Measurable) else {}

    def _check_missing(self, kinds: list[str], gaps: list[Gap], moved: str | None) -> None:
        job = self._job
        if job.nested or (job.options.yes and not gaps and self._had_children(job.scope)):
            return
        if gaps:
            raise AccessError(f"cannot reach {job.scope}: {gaps[0].message}")
        if self._had_children(job.scope):
            raise (NotFoundError if moved else Missing)(
                f"{job.scope} {'is no longer a folder' if kinds else 'does not exist'}, and {moved or 'may not be mounted'}; "
                f"nothing was recorded. To record it as deleted, add {option('yes', True)}"
            )
        if kinds:
            raise UsageError(f"{job.scope} is not a folder; ingest the folder that holds it")
        raise NotFoundError(f"{job.scope} does not exist")

    def _other_disk(self, path: str) -> str | None:
        """How the disk under a path differs from last time, if it does."""
        source, tree = self._job.source, self._job.tree
        if source.head and source.origin != tree.origin and not (source.is_disk and is_disk(tree.origin)):
            origin = "an imported listing" if source.is_imported else source.origin
            return f"is known from {'a disk' if source.is_disk else origin}, and may be another folder"
        was, now = names.nearest(path, self._before), names.nearest(path, self._now)
        if was is None or now is None:
            return None
        old, new = self._before[was], self._now[now]
        if old and new and old == new:
            return None
        if was != now:
            return (
                f"is not mounted ({was} was)"
                if len(was) > len(now)
                else f"is now covered by a mount at {now}"
            )
        if old and new:
            return f"is on another disk ({new}, was {old})"
        machines = {source.origin, tree.origin}
        return (
            "is on another machine of the same name" if None not in machines and len(machines) == 2 else None
        )

    def _take_as_unmounted(self, path: str, reason: str) -> None:
        if not names.nearest(path, self.unmounted):
            self.unmounted[path] = Gap(path, "unmounted", f"{reason}; {_KEPT}")

    def _had_children(self, path: str) -> bool:
        if not self._job.source.entries.current:  # a first scan need not start a second DuckDB
            return False
        state = self._job.state
        return bool(state.fetch(f"select 1 from {state.entries(spans.children(path))} limit 1"))

    def _is_empty(self, path: str) -> bool:
        return not len(self._job.tree.list([Task(path)]).entries)
