"""Folders where a disk belongs. While it is away, a new archive there would silently fill the disk beneath."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from fsarchive import names
from fsarchive.posix import mounts

_USUAL = re.compile(r"/(mnt|media|Volumes|(run/)?media/[^/]+)/[^/]+")


def is_unmounted(folder: Path) -> bool:
    """Whether a folder is known as a mount point, and nothing is mounted on it."""
    path = names.typed(folder)
    is_known = (
        path in mounts.configured_mount_points()
        or path in _remembered()
        or (bool(_USUAL.fullmatch(path)) and not os.listdir(folder))
    )
    return is_known and path not in mounts.mount_table()


def remember_disk_of(archive: Path) -> None:
    """It has to be noted elsewhere than on that disk. Failing to is no reason not to use the archive."""
    with suppress(OSError):
        point = names.nearest(names.typed(archive), mounts.mount_table())
        if point and point != "/" and point not in _remembered():
            _list().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _list().open("ab") as file:
                file.write(names.decode(point) + b"\0")


def _remembered() -> set[str]:
    with suppress(OSError):
        return set(map(names.encode, _list().read_bytes().split(b"\0")))
    return set()


def _list() -> Path:
    return platformdirs.user_state_path("fsarchive") / "mount-points"
