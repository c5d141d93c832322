"""A local or mounted file system as a Tree."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import compress
from typing import cast

import pyarrow as pa

from fsarchive import names
from fsarchive.errors import UsageError
from fsarchive.posix import attributes, identity, lister, mounts
from fsarchive.posix.mounts import Mount, Remount, Space
from fsarchive.posix.opening import GONE, closing, open_folder, reach_folder
from fsarchive.sources import columns, local_attributes
from fsarchive.sources.local_files import LocalFile, LocalFolder, settled_before
from fsarchive.sources.tree import Gap, Listing, OpenFile, Task, Traits

_BUDGET = 0.2  # seconds in one call of `list`; each call costs a millisecond or two with the GIL held
_SLICE = 16_384  # bytes of names in one task, when a folder is shared out


class LocalTree:
    traits = Traits()

    def __init__(
        self,
        *,
        xattrs: bool = False,
        recall: bool = False,
        remount: Remount | None = None,
        file_acls: bool = False,
    ) -> None:
        """With `remount`, paths are the recorded ones, and lead to where their disk is now. Folders' ACLs are always read."""
        self.remount = remount or Remount()
        if xattrs:
            attributes.require_xattrs()
        self.origin = identity.machine_id()
        self._xattrs, self._recall, self._file_acls = xattrs, recall, file_acls
        self._devices: dict[int, tuple[str, str | None]] = {}
        self._lookups = columns.Lookups(
            cache(identity.user_name), cache(identity.group_name), lambda *where: self._file_system(*where)[1]
        )

    def __reduce__(self) -> tuple[object, ...]:
        """A cluster's worker starts with no look-ups remembered."""
        return partial(
            LocalTree,
            xattrs=self._xattrs,
            recall=self._recall,
            remount=self.remount,
            file_acls=self._file_acls,
        ), ()

    def real(self, path: str) -> bytes:
        return names.decode(self.remount.real(path))

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        for path in (root, *expected):  # an automounter mounts them only when they are opened
            with suppress(OSError):
                os.close(open_folder(self.real(path)))
        table = self._mount_table()
        holder = names.nearest(root, table)
        if holder and table[holder].type == mounts.ARCHIVE_VIEW:
            raise UsageError(
                f"{root} lies in a mount of an archive, which is no copy of its own, so it cannot be scanned"
            )
        return {
            path: mounts.volume_of(mount)
            for path, mount in table.items()
            if path == holder or (names.within(path, root) and mount.type not in mounts.PSEUDO)
        }

    def backing(self, points: Iterable[str]) -> dict[str, str]:
        """As `Source.backing`, for these mount points."""
        table = self._mount_table()
        found = ((table[point], mounts.backing_of(table[point])) for point in points if point in table)
        return {mounts.volume_of(mount) or "": backing for mount, backing in found if backing}

    def is_top_of_volume(self, path: str) -> bool:
        """A bind mount or a subvolume may show only a folder of its volume."""
        mount = self._mount_table().get(path)
        return mount is not None and mount.top == "/"

    def spaces(self, points: Iterable[str]) -> dict[str, Space]:
        table = self._mount_table()
        return {
            point: space for point in points if point in table and (space := mounts.space_of(table[point]))
        }

    def pseudo_mounts(self) -> set[str]:
        return {path for path, mount in self._mount_table().items() if mount.type in mounts.PSEUDO}

    def _mount_table(self) -> dict[str, Mount]:
        table = mounts.mount_table()
        return {
            self.remount.recorded(path): table[path] for path in table if names.within(path, self.remount.now)
        }

    def stat(self, path: str) -> Listing:
        parent, name = names.split(path)
        raw, (above, real_name) = lister.Raw(), names.split(self.remount.real(path))
        try:
            with closing(reach_folder(names.decode(above))) as folder:
                raw.add_named(0, folder, names.decode(real_name), names.decode(name))
        except OSError as error:
            if error.errno not in GONE:
                raw.errors.append((0, names.decode(name), error))
        return self._listing(raw, [parent])

    def list(self, tasks: Sequence[Task]) -> Listing:
        raw = lister.list_folders(
            [(self.real(t.folder), t.inode or 0, t.rest) for t in tasks], _BUDGET, file_acls=self._file_acls
        )
        listing = self._listing(raw, [task.folder for task in tasks])
        listing.unfinished += tasks[len(raw.rests) :]
        for task, rest in compress(zip(tasks, raw.rests, strict=False), raw.rests):
            listing.unfinished += (task._replace(rest=part) for part in _slices(rest))
        return listing

    def folder(self, path: str) -> LocalFolder:
        return LocalFolder(path, self.real(path), self._is_placeholder)

    def read_whole(self, files: Sequence[tuple[str, str, int]]) -> tuple[pa.Table, dict[int, memoryview]]:
        """For small files, each a folder, name and size: the entries and bytes of those that give no trouble."""
        raw, contents = self.read_plain(files)
        return self._listing(raw, [parent for parent, _, _ in files]).entries, contents

    def read_plain(self, files: Iterable[tuple[str, str, int]]) -> tuple[lister.Raw, dict[int, memoryview]]:
        real = cache(self.real)
        asked = [(real(parent), names.decode(name), size) for parent, name, size in files]
        return lister.read_whole(asked, settled_before())

    def describe(self, files: Sequence[OpenFile]) -> pa.Table:
        raw, local = lister.Raw(), cast(Sequence[LocalFile], files)
        for number, file in enumerate(local):
            raw.add(number, file.name, file.status)
        return self._listing(raw, [file.parent for file in local]).entries

    def _listing(self, raw: lister.Raw, folders: Sequence[str]) -> Listing:
        listing = Listing(columns.to_table(raw, folders, self._lookups), waits=raw.waits)
        for task, name, error in raw.errors:
            path = names.join(folders[task], names.encode(name)) if name else folders[task]
            raced = error.errno in (*GONE, errno.EINVAL)  # EINVAL: it stopped being a link
            listing.gaps.append(Gap(path, "vanished" if raced else "unlisted", error.strerror or ""))
        if self._xattrs:
            local_attributes.add_xattrs(listing, self.remount)
        elif sys.platform == "linux":
            kinds = ["dir", "file"] if self._file_acls else ["dir"]
            local_attributes.add_acls(listing, self.remount, kinds, columns.may_have_acl(raw))
        return listing

    def _file_system(self, device: int, path: str) -> tuple[str, str | None]:
        """The type and the volume of a device, given a path on it."""
        if device not in self._devices:
            table = self._mount_table()
            mount = table.get(names.nearest(path, table) or "")
            self._devices[device] = (mount.type, mounts.volume_of(mount)) if mount else ("", None)
        return self._devices[device]

    def _is_placeholder(self, status: os.stat_result, folder: str) -> bool:
        return not self._recall and attributes.is_offline(status, self._file_system(status.st_dev, folder)[0])


def _slices(rest: bytes) -> Iterator[bytes]:
    """At least four, so that a folder on a slow mount soon keeps several workers busy."""
    start, step = 0, min(_SLICE, max(512, len(rest) // 4))
    while start < len(rest):
        end = rest.find(b"\0", start + step) + 1 or len(rest)
        yield rest[start:end]
        start = end
