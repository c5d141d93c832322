"""Making a new archive."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from fsarchive import times
from fsarchive.errors import NotAnArchiveError, NotFoundError, UsageError, system_errors
from fsarchive.posix import durable
from fsarchive.repository.manifest import Manifest
from fsarchive.repository.store import Store
from fsarchive.storage.destinations import refuse_inside_archive
from fsarchive.storage.location import Location, default_path
from fsarchive.views import published
from fsarchive.writing import mount_points
from fsarchive.writing.vacuum import vacuum
from fsarchive.writing.writer import commit_lock, publish


def create_archive(store: Store) -> None:
    """Make an empty archive, unless the folder holds one. A folder that holds anything else is refused."""
    if store.manifest_numbers():
        return
    with system_errors(f"create the archive {store.path}"):
        if isinstance(store.path, Path):
            _require_place(store.path)
            if store.path.exists() and not store.path.is_dir():
                raise NotAnArchiveError(f"{store.path} is a file, not an archive")
            durable.make_folder(store.path)
        strangers = set(store.backend.names("")) - {"locks", "manifests", "lost+found", ".DS_Store"}
        if strangers and not store.manifest_numbers():
            raise NotAnArchiveError(f"{store.path} is not an archive, and is not empty; name a new folder")
        with commit_lock(store):
            if not store.manifest_numbers():
                if isinstance(store.path, Path):
                    durable.grant(store.path, durable.Access(store.path.stat().st_gid, 0o700))
                publish(store, Manifest(str(uuid4()), 0, times.now()), None)
                published.write(store.head())


def _require_place(path: Path) -> None:
    """A missing folder may be that of a disk which is not mounted, so only the default location's are made."""
    if path == default_path():
        path.parent.mkdir(parents=True, exist_ok=True)
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if nearest.is_dir() and mount_points.is_unmounted(nearest):
        raise NotFoundError(
            f"no disk is mounted at {nearest}, so no archive was made. Mount it; or, to use the disk beneath, "
            f"make a folder in {nearest} yourself and name that"
        )
    if not path.parent.exists():
        raise NotFoundError(
            f"the folder {path.parent} does not exist, so no archive was made. Mount its disk, or make the folder"
        )


def drafted_archive(target: Location) -> AbstractContextManager[Store]:
    """An empty archive to fill in one commit. If that fails, nothing is left at the target."""
    with system_errors(f"write {target}"):
        refuse_inside_archive(target)
    return _in_folder(target) if isinstance(target, Path) else _in_bucket(Store(target))


@contextmanager
def _in_bucket(draft: Store) -> Iterator[Store]:
    with system_errors(f"write {draft.path}"):
        if draft.backend.names(""):
            raise UsageError(f"{draft.path} exists already; an export needs a new folder")
    create_archive(draft)
    try:
        yield draft
    except BaseException:
        with suppress(OSError):
            if draft.manifest_numbers() == [0]:
                draft.each(draft.backend.delete, draft.backend.walk())
        raise


@contextmanager
def _in_folder(target: Path) -> Iterator[Store]:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} exists already; an export needs a new folder")
    with system_errors(f"write {target}"):
        _require_place(target)
    draft = Store(target.with_name(f".{target.name}.{os.urandom(6).hex()}"))
    try:
        create_archive(draft)
        yield draft
        vacuum(draft, grace=0)
        with system_errors(f"write {target}"):
            os.rename(draft.path, target)
            durable.sync_folder(target.parent)
        mount_points.remember_disk_of(target)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
