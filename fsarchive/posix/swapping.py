"""Replacing several files of a folder by others in one step, as any reader sees it.

No system call does that. So each old and new name first becomes a link through one pointer, `live`. Before
the pointer is turned, old names lead to their files and new names to an empty one; afterwards, the reverse.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fsarchive.posix import durable
from fsarchive.posix.opening import closing

WORK = ".fsarchive-swap-"


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Also settles what an interrupted swap has left there."""
    with closing(os.open(folder, os.O_RDONLY)) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for work in folder.glob(f"{WORK}*"):
            _settle(work)
        yield


@contextmanager
def swap_space(folder: Path) -> Iterator[Path]:
    """A hidden folder in which to write the new files, under names that no reader takes for data."""
    work = folder / f"{WORK}{os.urandom(6).hex()}"
    work.mkdir()
    try:
        yield work
    finally:
        _settle(work)


def swap(work: Path, old: Sequence[Path], new: dict[Path, Path], empty: Path) -> None:
    """`new` maps each final name to its file in `work`; `empty` is a file there that readers take as no data."""
    before, after = work / "before", work / "after"
    for side in (before, after):
        side.mkdir()
    for number, name in enumerate([*old, *new]):
        holder, other = (after, before) if name in new else (before, after)
        os.link(new.get(name, name), holder / str(number))
        (other / str(number)).symlink_to(f"../{empty.name}")
    _point(work, work / "live", before.name)
    for folder in (before, after, work, work.parent):
        durable.sync_folder(folder)
    for number, name in enumerate([*old, *new]):
        _point(work, name, f"{work.name}/live/{number}")
    durable.sync_folder(work.parent)
    _point(work, work / "live", after.name)
    durable.sync_folder(work)


def _point(work: Path, name: Path, target: str) -> None:
    (work / "link").symlink_to(target)
    (work / "link").replace(name)


def _settle(work: Path) -> None:
    """Make each link what it leads to, whichever way the pointer stands."""
    for name in work.parent.iterdir():
        if (target := _target_of(name)).startswith(f"{work.name}/live/"):
            file = work.parent / target
            if file.is_symlink():
                name.unlink()
            else:
                file.replace(name)
    durable.sync_folder(work.parent)
    shutil.rmtree(work)


def _target_of(name: Path) -> str:
    """Empty if it is no link. One call tells, since another swap in the folder may settle its own links meanwhile."""
    try:
        return os.readlink(name)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOENT):
            raise
        return ""
