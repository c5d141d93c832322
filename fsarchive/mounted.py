"""Where recorded folders are on this machine now. A disk may be offline, or mounted at another place."""

import os
import re
import stat
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from fsarchive import names
from fsarchive.posix import identity, mounts
from fsarchive.posix.mounts import Mount, Remount
from fsarchive.posix.opening import closing, open_folder
from fsarchive.repository.catalog import Source
from fsarchive.repository.settings import Settings
from fsarchive.sources import addresses
from fsarchive.tables import spans
from fsarchive.views.state import State

if TYPE_CHECKING:
    from fsarchive.sources.tree import Tree

_BTRFS_TOP = 256  # the inode of every subvolume's top folder
_SAMPLED_NAMES = 1000


class Position(NamedTuple):
    """Where a path lies within its file system, whichever mount leads there."""

    device: str
    path: str

    def within(self, other: "Position") -> bool:
        return self.device == other.device and names.within(self.path, other.path)


class Recorded(NamedTuple):
    """A folder of this machine, as a source knows it."""

    source: Source
    path: str
    remount: Remount


class Disks:
    """This machine's disks, as they are mounted at one moment."""

    def __init__(self, state: State) -> None:
        self._state, self._machine = state.as_of(None).withheld_as_null(), identity.machine_id()
        self.table = mounts.mount_table()
        self.volume = cache(mounts.volume_of)
        self._found: dict[str, Remount | None] = {}

    def holder(self, path: str) -> Mount:
        while path not in self.table and path != "/":
            path = names.split(path)[0]
        return self.table[path]

    def position(self, path: str) -> Position:
        mount = self.holder(path)
        return Position(mount.device or mount.path, names.rebased(path, mount.path, mount.top))

    def is_mine(self, source: Source) -> bool:
        """Whether this machine scanned it last, under whatever host name."""
        if not source.is_disk:
            return False
        if source.machine or self._machine:
            return source.machine == self._machine
        status = _status(source.root)
        return source.host == identity.host_name() or bool(
            status and self._numbers(source, source.root) == (status.st_dev, status.st_ino)
        )

    def find(self, source: Source) -> Remount | None:
        """How to reach a source's folder, if its disk is mounted here.

        If the disk has not moved, the folder itself may be gone.
        """
        if source.id not in self._found:
            found = self._find(source) if source.is_disk else None
            self._found[source.id] = None if found and self._is_view(found.real(source.root)) else found
        return self._found[source.id]

    def real_path(self, source: Source, path: str) -> str | None:
        """Where a recorded path is now; None if the disk that held it is not there."""
        remount = self.find(source)
        return remount.real(path) if remount and not self.is_elsewhere(source, remount, path) else None

    def is_elsewhere(self, source: Source, remount: Remount, path: str) -> bool:
        """Whether a path is now on another disk than was recorded, as a mount beneath the root came or went."""
        if self._is_view(remount.real(path)):
            return True
        was, now = names.nearest(path, source.mounts) or "/", self.holder(remount.real(path))
        if names.within(source.root, was) and names.within(remount.real(source.root), now.path):
            return False
        return remount.real(was) != now.path or not _may_match(source.mounts.get(was), self.volume(now))

    def has_volume(self, source: Source, path: str) -> bool:
        """Whether the disk that held a recorded path is mounted here, anywhere."""
        volume = source.mounts.get(names.nearest(path, source.mounts) or "")
        if volume is None and self.is_mine(source):  # then only the system's own disk can be recognised
            system = _status("/")
            return bool(system) and self._numbers(source, path)[0] == (system and system.st_dev)
        return source.is_disk and bool(self._mounts_of(source, volume))

    def near(self, path: str) -> State:
        """The sources that may hold a folder or lie in it, wherever their disks are now. It only compares names."""
        if any(names.within(point, path) for point in self.table):
            return self._state
        steps, name = {*path.split("/"), *self.position(path).path.split("/")}, f"/{names.split(path)[1]}/"
        return self._state.narrowed(
            lambda s: (
                s.root.rpartition("/")[2] in steps
                or name in s.root
                or len(s.mounts) > 1
                or s.root in s.mounts
            )
        )

    def recorded(self, path: str) -> list[Recorded]:
        """The sources on a folder's disk that hold it or lie in it, each with its recorded path for the
        folder.

        Innermost first.
        """
        here, volume, found = self.position(path), self.volume(self.holder(path)), []
        for source in self.near(path).sources:
            if volume not in source.mounts.values() or not (remount := self.find(source)):
                continue
            for top in {source.root, *(point for point in source.mounts if names.within(point, source.root))}:
                if not (real := self.real_path(source, top)):
                    continue
                there = self.position(real)
                if here.within(there):
                    found.append(Recorded(source, names.rebased(here.path, there.path, top), remount))
                elif there.within(here) and names.within(real, path) and names.within(path, remount.now):
                    found.append(Recorded(source, remount.recorded(path), remount))
        return sorted(found, key=lambda each: (-len(each.source.root), each.path != path))

    def has_recorded_names(self, source: Source, folder: str) -> bool:
        """Whether a folder has most of the names that were recorded directly in a source's root."""
        children = self._state.only(source).stored(spans.children(source.root))
        known = [name for (name,) in self._state.fetch(f"select name from {children} limit {_SAMPLED_NAMES}")]
        return 2 * sum(bool(_status(names.join(folder, name))) for name in known) > len(known)

    def _is_view(self, path: str) -> bool:
        """A mounted archive looks just like the disk that it recorded, but says nothing of what that holds now."""
        return self.holder(path).type == mounts.ARCHIVE_VIEW

    def _find(self, source: Source) -> Remount | None:
        was = names.nearest(source.root, source.mounts) or "/"
        if self.is_mine(source):
            now = self.holder(source.root)
            if now.type == "autofs":
                self._automount(source.root)
                now = self.holder(source.root)
            if now.path == was and _may_match(source.volume, self.volume(now)):
                return Remount()
        for mount in sorted(self._mounts_of(source, source.volume), key=lambda mount: mount.path != was):
            if mount.path == was:
                return Remount()
            if self._is_root(source, mount, Remount(was, mount.path).real(source.root)):
                return Remount(was, mount.path)
        return None

    def _mounts_of(self, source: Source, volume: str | None) -> list[Mount]:
        """Careful: another machine's system disk, pool or FUSE mount can have the same name as one here."""
        found = self._by_volume.get(volume, []) if volume else []
        if not found or self.is_mine(source):
            return found
        is_portable = "/" not in source.mounts and not re.match("fuse[.:]|overlay:", volume or "")
        return [mount for mount in found if is_portable and mount.type != "zfs"]

    @cached_property
    def _by_volume(self) -> dict[str | None, list[Mount]]:
        found: dict[str | None, list[Mount]] = {}
        for mount in self.table.values():
            found.setdefault(self.volume(mount), []).append(mount)
        return found

    def _is_root(self, source: Source, mount: Mount, folder: str) -> bool:
        status = _status(folder)
        if not status or not stat.S_ISDIR(status.st_mode) or self.holder(folder) != mount:
            return False
        if mount.type in mounts.UNSTABLE_INODES:
            return self.has_recorded_names(source, folder)
        is_ambiguous = mount.type == "btrfs" and status.st_ino == _BTRFS_TOP
        return self._numbers(source, source.root)[1] == status.st_ino and (
            not is_ambiguous or self.has_recorded_names(source, folder)
        )

    def _numbers(self, source: Source, path: str) -> tuple[int | None, ...]:
        """A path's recorded device and inode."""
        entry = self._state.only(source).stored(spans.only(path))
        return next(iter(self._state.fetch(f"select device, inode from {entry}")), (None, None))

    def _automount(self, folder: str) -> None:
        with suppress(OSError), closing(open_folder(names.decode(folder))):
            self.table = mounts.mount_table()


def local_tree(settings: Settings, remount: Remount | None = None) -> "Tree":
    from fsarchive.sources.local import LocalTree  # it needs pyarrow

    return LocalTree(
        xattrs=settings.xattrs,
        recall=settings.recall,
        remount=remount,
        file_acls=settings.content != "none" or bool(settings.derive),
    )


def zip_file(source: Source) -> tuple[str | None, str]:
    """The host in a zip file's URL, or None if it is on a disk; and its path."""
    text = source.url.removeprefix("zip::")
    address = addresses.parse(text)
    return (address.host, address.path) if address else (None, text)


def is_zip_here(disks: Disks, source: Source) -> bool:
    """Whether the disk that held a zip file is mounted where it was."""
    host, path = zip_file(source)
    return host is None and disks.volume(disks.holder(path)) == zip_volume(source)


def zip_volume(source: Source) -> str | None:
    return source.volume and source.volume.removeprefix("a zip file on ")


def _may_match(one: str | None, other: str | None) -> bool:
    """Whether two volumes may be the same. The system does not always report one."""
    return one == other or one is None or other is None


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(names.decode(path))
    except OSError:
        return None
