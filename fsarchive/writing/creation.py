"""Making a new archive."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from uuid import uuid4

from fsarchive import times
from fsarchive.errors import DamagedError, NotAnArchiveError, NotFoundError, UsageError, system_errors
from fsarchive.posix import durable
from fsarchive.repository.manifest import Manifest
from fsarchive.repository.store import Store
from fsarchive.storage.destinations import refuse_inside_archive
from fsarchive.storage.encryption.keyring import Keyring, refuse_if_was_encrypted
from fsarchive.storage.files import MANIFESTS, PUBLIC
from fsarchive.storage.location import Location, default_path
from fsarchive.views import published
from fsarchive.writing import mount_points
from fsarchive.writing.vacuum import vacuum
from fsarchive.writing.writer import commit_lock, publish


def create_archive(store: Store) -> None:
    """Make an empty archive, unless the folder holds one. A folder that holds anything else is refused."""
    if store.manifest_numbers():
        return
    if not store.is_encrypted:
        refuse_if_was_encrypted(store.path)
    with system_errors(f"create the archive {store.path}"):
        _make_room(store)
        with commit_lock(store):
            _commit_first(store)


def create_encrypted(store: Store, new_passphrase: Callable[[], bytes]) -> None:
    """The same, but an archive that exists is refused. The passphrase is asked for only once there is room."""
    taken = UsageError(
        f"{store.path} is an archive already. To encrypt it, run `fsarchive key create` for a new place, "
        "and merge it into that"
    )
    if store.manifest_numbers():
        store.look_at_head()  # it may be encrypted, and have lost its keys
        raise taken
    with system_errors(f"create the archive {store.path}"):
        _make_room(store)
        passphrase = new_passphrase()
        with commit_lock(store):
            if store.manifest_numbers():
                raise taken
            try:
                store.encrypt(passphrase)
            except FileExistsError:
                raise taken from None
            if not _commit_first(store) and not _is_readable(store):
                store.withdraw_first_key()  # a plain archive won the race, and must not seem encrypted
                raise taken
    if isinstance(store.path, Path):
        mount_points.remember_disk_of(store.path)


def _make_room(store: Store) -> None:
    if isinstance(store.path, Path):
        _require_place(store.path)
        if store.path.exists() and not store.path.is_dir():
            raise NotAnArchiveError(f"{store.path} is a file, not an archive")
        durable.make_folder(store.path)
    strangers = set(store.backend.names("")) - {"locks", MANIFESTS, "lost+found", ".DS_Store"}
    if store.is_encrypted:
        strangers.discard(PUBLIC)  # it has the key's spare
    if strangers and not store.manifest_numbers():
        raise NotAnArchiveError(f"{store.path} is not an archive, and is not empty; name a new folder")


def _commit_first(store: Store) -> bool:
    """Whether this writer made the first commit."""
    if store.manifest_numbers():
        return False
    if isinstance(store.path, Path):
        durable.grant(store.path, durable.Access(store.path.stat().st_gid, 0o700))
    if not publish(store, Manifest(str(uuid4()), 0, times.now()), None):
        return False
    published.write(store.head())
    return True


def _is_readable(store: Store) -> bool:
    with suppress(DamagedError):
        return bool(store.head())
    return False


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


def drafted_archive(target: Location, keyring: Keyring) -> AbstractContextManager[Store]:
    """An empty archive to fill in one commit: the encrypted one at the target, or else a new, plain one.

    If the commit fails, the target is left as it was.
    """
    with system_errors(f"write {target}"):
        refuse_inside_archive(target)
    if (store := Store(target, keyring)).is_encrypted:
        create_archive(store)
        if store.head().index:
            raise UsageError(f"{target} is not empty; `fsarchive merge` adds to an archive")
        return nullcontext(store)
    refuse_if_was_encrypted(target)
    return _in_folder(target) if isinstance(target, Path) else _in_bucket(store)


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
