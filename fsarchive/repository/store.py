"""Reading an archive: finding its last whole commit. Nothing here writes."""

import json
import os
import shutil
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fsarchive import times
from fsarchive.errors import (
    AccessError,
    DamagedError,
    DamageWarning,
    FormatError,
    MissingFileError,
    NotAnArchiveError,
    missing_extra,
    system_errors,
)
from fsarchive.posix import durable
from fsarchive.posix.scratch import scratch
from fsarchive.repository import format_1, format_2, manifest
from fsarchive.repository.commits import Commits
from fsarchive.repository.file_store import MISSING, FileStore
from fsarchive.repository.manifest import Manifest
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage.backend import Backend
from fsarchive.storage.encryption.keyring import Keyring, key_files, lost_keys, refuse_if_was_encrypted
from fsarchive.storage.files import ENCRYPTED_START, PUBLIC, spare_of
from fsarchive.storage.local import LocalBackend, UntrustedFolder
from fsarchive.storage.location import Location
from fsarchive.version import FORMAT_VERSION

if TYPE_CHECKING:
    from fsarchive.storage.encryption.keys import KeyFiles


class Store(FileStore):
    def __init__(
        self,
        path: Location,
        keyring: Keyring | None = None,
        *,
        trusted: bool = True,
        cache: Path | None = None,
    ) -> None:
        self._stored = _backend_for(path, trusted, cache)  # beneath any encryption
        super().__init__(path, self._stored, keyring or Keyring())
        self.commits = Commits(self._stored)
        has_commits = bool(self.manifest_numbers())
        self.commits.note_opened()
        if self.commits.has_keys or self.keyring.unlocked:
            with system_errors(f"read the keys of {path}"):
                self.backend = self.keyring.opened(self._stored, path)
        elif has_commits:
            refuse_if_was_encrypted(path)

    def __reduce__(self) -> tuple[object, ...]:
        """A cluster's worker opens the archive for itself."""
        return Store, (self.path, self.keyring)

    @property
    def is_encrypted(self) -> bool:
        return self.backend is not self._stored

    @property
    def keys(self) -> "KeyFiles | None":
        unlocked = self.keyring.unlocked
        return unlocked and key_files(self._stored, self.path, unlocked.master)

    def encrypt(self, passphrase: bytes) -> None:
        """Make the first key, before anything else is written. Raises FileExistsError if there is one."""
        self.keyring.make_first_key(self._stored, self.path, passphrase)
        self.backend = self.keyring.opened(self._stored, self.path)

    def withdraw_first_key(self) -> None:
        self.keyring.withdraw_first_key(self._stored, self.path)

    def afresh(self) -> "Store":
        """The same archive, with an empty cache."""
        return Store(self.path, self.keyring, cache=scratch() / os.urandom(6).hex())

    def clear_memory(self) -> None:
        super().clear_memory()
        self._snapshots = lru_cache(8)(self._read_snapshot)
        self._whole = -1  # the last commit found whole
        self._newest = -1  # the same, if it was also the newest

    def snapshot(self, number: int) -> Snapshot:
        # An archive that is deleted and made anew uses the same numbers again.
        return self._snapshots(number, self.backend.stamp(manifest.path_of(number)))

    def drop_cache(self) -> None:
        self.backend.uncache()
        self.clear_memory()
        self.commits.refresh()

    def look_at_head(self) -> None:
        """Raise unless this is an archive."""
        try:
            self.head_and_newest()
        except DamagedError:  # it opens all the same, so that `check` can say how to repair it
            if self._has_lost_keys():
                raise lost_keys(self.path) from None
        self.commits.note_opened()

    def for_writing(self) -> "Store":
        return self

    def manifest_numbers(self, since: int = -1) -> list[int]:
        with system_errors(f"read the archive {self.path}"):
            return self.commits.numbers(since)

    def age_of(self, number: int) -> int:
        """The time since a commit.

        It uses the server's clock if there is one, and else compares the writer's clock with ours.
        """
        if (age := self.backend.age(manifest.path_of(number))) is not None:
            return age
        with suppress(DamagedError):
            return times.now() - self.snapshot(number).manifest.committed_at
        return times.now()

    def head(self) -> Snapshot:
        """The latest commit or, with a warning, the last one that is whole."""
        head, newest = self.head_and_newest()
        if head.manifest.number < newest:
            warnings.warn(self.why_not_newest(head, newest), DamageWarning, stacklevel=1)
        return head

    def head_and_newest(self) -> tuple[Snapshot, int]:
        """The last whole commit, and the number of the newest commit of which any trace exists."""
        listed = None
        # A vacuum may delete a commit after it was listed, but only once there is a later one.
        while listed != (listed := self.manifest_numbers(self._newest)):
            head, failure = self._newest_whole(listed)
            newest = max([*listed, format_1.last_commit(self) if head and head.manifest.format == 1 else 0])
            if head and head.manifest.number == newest:
                break
            self.commits.refresh()
        if not head:
            raise failure or self._no_archive()
        self._newest = newest if head.manifest.number == newest else -1
        return head, newest

    def accept(self, number: int) -> None:
        """Use a commit as the head although it lacks files, so that a repair can rebuild them."""
        self._whole = number

    def why_not_newest(self, head: Snapshot, newest: int) -> str:
        return (
            f"commit {newest} of {self.path} is lost or incomplete, as in a copy made while it was written. "
            f"Answers are as of commit {head.manifest.number}, the last whole one. Put the missing files back, "
            "or run `fsarchive check`, which names them and the way out"
        )

    def parse_manifest(self, number: int, text: bytes) -> Snapshot:
        try:
            body = json.loads(text)
            if body.pop("checksum") != manifest.checksum(body) or body["number"] != number:
                raise ValueError("wrong checksum")
            if body["format"] > FORMAT_VERSION:
                raise FormatError(
                    f"{self.path} has format version {body['format']}, and this release reads up to "
                    f"{FORMAT_VERSION}; upgrade fsarchive"
                )
            if body["format"] == 1:
                return format_1.Format1Snapshot(self, body)
            if body["format"] == 2:
                return format_2.Format2Snapshot(self, msgspec.convert(body, Manifest))
            return Snapshot(self, msgspec.convert(body, Manifest))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedError(
                f"the manifest {self.path / manifest.path_of(number)} is damaged: {error}"
            ) from error

    def _enter_generation(self, head: Manifest) -> None:
        """After a `forget`, the cache and the scans' checkpoints may still hold the forgotten path."""
        if self.backend.enter_generation(f"{head.archive} {head.purge_before}"):
            for work in self.work_folder.glob("*/work/*"):
                if not durable.is_locked(work / "lock"):
                    shutil.rmtree(work, ignore_errors=True)

    def _read_snapshot(self, number: int, _stamp: str | None) -> Snapshot:
        path = manifest.path_of(number)
        with system_errors(f"read {self.path / path}"):
            try:
                return self.parse_manifest(number, self.backend.read(path))
            except (FileNotFoundError, DamagedError) as error:
                fault = MISSING if isinstance(error, FileNotFoundError) else "is damaged"
            try:
                found = self.parse_manifest(number, self.backend.read(spare_of(path) or ""))
            except (FileNotFoundError, DamagedError):
                raise DamagedError(
                    f"the manifest {self.path / path} {fault}; put it back from a copy"
                ) from None
        if number == self.manifest_numbers()[-1]:
            text = (
                f"{self.path / path} {fault}, so its spare was read; `fsarchive check --repair` puts it back"
            )
            warnings.warn(text, DamageWarning, stacklevel=1)
        return found

    def _newest_whole(self, numbers: list[int]) -> tuple[Snapshot | None, DamagedError | None]:
        """The newest whole state; failing that, the newest whose manifest can be read."""
        readable, failure = None, None
        for number in reversed(numbers):
            try:
                snapshot = self.snapshot(number)
            except DamagedError as error:
                failure = failure or error
                continue
            if not readable:
                self._enter_generation(snapshot.manifest)
            if number == self._whole or len(numbers) == 1 or self._is_whole(snapshot):
                self._whole = number
                return snapshot, None
            readable = readable or snapshot
        return readable, failure

    def _is_whole(self, snapshot: Snapshot) -> bool:
        """A copy made during a commit lacks several of its files.

        A single missing file is ordinary damage, and affects only what needs it.
        """
        absent = 0
        with suppress(AccessError, PermissionError):
            for file in () if self.is_remote else snapshot.files(lease=snapshot.manifest.lease):
                if snapshot.manifest.lease in file.path and self.backend.size(file.path) is None:
                    spare = spare_of(file.path)
                    absent += 1 if not spare else 2 * (self.backend.size(spare) is None)
        try:
            return absent < 2 and bool(snapshot.catalog(PUBLIC))
        except DamagedError as error:
            return not isinstance(error, MissingFileError)

    def _has_lost_keys(self) -> bool:
        """Without its key files, an encrypted archive is known by the first byte of a manifest."""
        if self.is_encrypted or not (numbers := self.manifest_numbers()):
            return False
        with suppress(OSError):
            return self.backend.read(manifest.path_of(numbers[-1]), 0, 1) == ENCRYPTED_START
        return False

    def _no_archive(self) -> Exception:
        if not (self.path.exists() if isinstance(self.path, Path) else self.backend.names("")):
            return NotAnArchiveError(
                f"there is no archive at {self.path}; `fsarchive ingest FOLDER` makes one"
            )
        if {"views.sql", "locks"} <= {*self.backend.names("")}:
            return DamagedError(f"the archive {self.path} has lost its manifests; restore them from a copy")
        return NotAnArchiveError(f"{self.path} is not an archive: it has no manifests")


def is_encrypted(path: Location) -> bool:
    """It needs no passphrase."""
    (commits := Commits(_backend_for(path, True, None))).numbers()
    return commits.has_keys


def _backend_for(path: Location, trusted: bool, cache: Path | None) -> Backend:
    if isinstance(path, Path):
        return LocalBackend(path) if trusted else UntrustedFolder(path)
    with missing_extra("archives in buckets", "bucket"):
        from fsarchive.storage.bucket.backend import BucketBackend
    return BucketBackend(path, cache)
