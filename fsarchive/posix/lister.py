"""Listing and statting a batch of folders into flat buffers. `_native.c` does the same, faster.

The walk and its limits stay in Python, so that excludes, depths and mounts are decided in one place. C lists only the
folders that it is given.
"""

import errno
import os
import stat
import struct
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from fsarchive.posix.access_times import keeps_atime
from fsarchive.posix.birth import born_at
from fsarchive.posix.opening import GONE, closing, open_folder

try:
    from fsarchive.posix._native import read_files, stat_folders

    NATIVE = True
except ImportError:
    NATIVE = False

FIELDS = (
    *("task", "mode", "size", "blocks", "block_size", "uid", "gid", "device", "inode", "nlink"),
    *("atime", "atime_nanos", "mtime", "mtime_nanos", "ctime", "ctime_nanos"),
    "birth",  # in milliseconds; 0 if it is not known, and for a file that is being read
    *("name_length", "link_length"),
    "may_have_acl",  # 0 only if the C lister has seen that it has none
)
_ROW = struct.Struct("=7q2Q11q")
_GIGA = 10**9
# In `atime_nanos`, for the files of a folder with `chattr +A`, which they inherit. Asking each file would mean opening it.
NOT_KEPT = -1

# A folder's path, its expected inode (0: unknown), and the names to stat, each ending in NUL (none: all).
Request = tuple[bytes, int, bytes]


@dataclass
class Raw:
    stats: bytearray = field(default_factory=bytearray)  # rows of FIELDS, 64 bits each
    names: bytearray = field(default_factory=bytearray)  # one a row, end to end
    links: bytearray = field(default_factory=bytearray)  # likewise
    rests: list[bytes] = field(default_factory=list)  # for each request begun: the names still to stat
    errors: list[tuple[int, bytes, OSError]] = field(default_factory=list)  # no name: the folder itself
    waits: int | None = None  # how often the C lister waited for a disk or a server

    def add(
        self,
        task: int,
        name: bytes,
        s: os.stat_result,
        link: bytes = b"",
        has_atime: bool = True,
        birth: int = 0,
    ) -> None:
        atime = divmod(s.st_atime_ns, _GIGA) if has_atime or not stat.S_ISREG(s.st_mode) else (0, NOT_KEPT)
        self.stats += _ROW.pack(
            *(task, s.st_mode, s.st_size, s.st_blocks, s.st_blksize, s.st_uid, s.st_gid),
            *(s.st_dev % 2**64, s.st_ino, s.st_nlink),
            *(*atime, *divmod(s.st_mtime_ns, _GIGA), *divmod(s.st_ctime_ns, _GIGA)),
            *(birth, len(name), len(link), 1),
        )
        self.names += name
        self.links += link

    def add_named(
        self, task: int, folder: int, name: bytes, recorded_as: bytes | None = None, has_atime: bool = True
    ) -> None:
        """Stat a name in an open folder. One that has just vanished is passed over."""
        try:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            self.add(
                task,
                recorded_as or name,
                status,
                os.readlink(name, dir_fd=folder) if stat.S_ISLNK(status.st_mode) else b"",
                has_atime,
                born_at(folder, name, status),
            )
        except OSError as error:
            if error.errno not in GONE:
                self.errors.append((task, recorded_as or name, error))


def list_folders(requests: Sequence[Request], budget: float, *, file_acls: bool = False) -> Raw:
    """Work through the requests for about `budget` seconds, so that slow mounts spread over the workers."""
    raw, deadline = Raw(), time.monotonic() + budget
    if NATIVE:
        stats, names, links, rests, waits = stat_folders(tuple(requests), budget, file_acls)
        raw = Raw(stats, names, links, waits=waits)
        raw.rests = [
            _list(raw, n, requests[n], deadline) if rest is None else rest for n, rest in enumerate(rests)
        ]
        return raw
    for number, request in enumerate(requests):
        raw.rests.append(_list(raw, number, request, deadline))
        if time.monotonic() > deadline:
            break
    return raw


def read_whole(files: Sequence[tuple[bytes, bytes, int]], settled: int) -> tuple[Raw, dict[int, memoryview]]:
    """The stats and the bytes, by its number, of each file that the C extension could read in one go.

    A file is its folder, name and size. `settled` is a time in nanoseconds since which it must not have changed.
    """
    if not NATIVE:
        return Raw(), {}
    stats, names, data = read_files(tuple(files), settled // _GIGA)
    starts, view = [0, *accumulate(size for _, _, size in files)], memoryview(data)
    numbers = memoryview(stats).cast("q")[:: len(FIELDS)].tolist()
    return Raw(stats, names), {n: view[starts[n] : starts[n + 1]] for n in numbers}


def _list(raw: Raw, task: int, request: Request, deadline: float) -> bytes:
    path, inode, given = request
    try:
        with closing(open_folder(path)) as folder:
            names = given.split(b"\0")[:-1] or sorted(map(os.fsencode, os.listdir(folder)))
            if not names and inode not in (0, os.fstat(folder).st_ino):
                raise OSError(errno.ENOENT, "replaced by an empty folder")  # as when a share is unmounted
            has_atime = keeps_atime(folder)
            for count, name in enumerate(names, 1):
                raw.add_named(task, folder, name, has_atime=has_atime)
                if count % 32 == 0 and time.monotonic() > deadline:
                    return b"\0".join([*names[count:], b""])
    except OSError as error:
        raw.errors.append((task, b"", error))
    return b""
