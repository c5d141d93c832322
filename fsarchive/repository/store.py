"""Reading an archive: finding its last whole commit, and its files. Nothing here writes."""

import hashlib
import json
import os
import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import msgspec

from fsarchive import times
from fsarchive.errors import (
    AccessError,
    DamagedError,
    DamageWarning,
    FormatError,
    NotAnArchiveError,
    missing_extra,
    system_errors,
)
from fsarchive.posix import durable
from fsarchive.repository import format_1, groups, manifest
from fsarchive.repository.catalog import Catalog, Contents
from fsarchive.repository.checks import MISSING, Checks
from fsarchive.repository.commits import Commits
from fsarchive.repository.manifest import Manifest
from fsarchive.repository.snapshot import Snapshot
from fsarchive.schema import PACKS, Columns
from fsarchive.storage import duck
from fsarchive.storage.backend import Backend, side_by_side
from fsarchive.storage.files import PUBLIC, File, spare_of
from fsarchive.storage.local import LocalBackend, UntrustedFolder
from fsarchive.storage.location import BucketUrl, Location
from fsarchive.version import FORMAT_VERSION

T = TypeVar("T")
R = TypeVar("R")


class Store:
    """`path` says where the archive is, for messages and to keep it out of scans. Only this package goes into it."""

    def __init__(self, path: Location, *, trusted: bool = True, cache: Path | None = None) -> None:
        self.path = path
        self.backend: Backend
        if isinstance(path, BucketUrl):
            with missing_extra("archives in buckets", "bucket"):
                from fsarchive.storage.bucket.backend import BucketBackend
            self.backend = BucketBackend(path, cache)
        else:
            self.backend = (LocalBackend if trusted else UntrustedFolder)(path)
        self.commits = Commits(self.backend)
        self.forget_what_was_read()

    def afresh(self) -> "Store":
        """The same archive, with an empty cache."""
        return Store(self.path, cache=duck.scratch() / os.urandom(6).hex())

    def forget_what_was_read(self) -> None:
        # Files never change, so whatever was read or verified once stays valid.
        self._snapshots = lru_cache(8)(self._read_snapshot)
        self._documents: dict[str, tuple[str | File, object]] = {}
        self._verified: dict[str, str] = {}  # for each path, that of its intact copy
        self._checks = Checks(self)
        self._whole = -1  # the last commit found whole
        self._newest = -1  # the same, if it was also the newest

    def snapshot(self, number: int) -> Snapshot:
        # An archive that is deleted and made anew uses the same numbers again.
        return self._snapshots(number, self.backend.stamp(manifest.path_of(number)))

    def drop_cache(self) -> None:
        self.backend.uncache()
        self.forget_what_was_read()
        self.commits.refresh()

    def look_at_head(self) -> None:
        """Raise unless this is an archive."""
        with suppress(DamagedError):  # so that `check` can say how to repair it
            self.head_and_newest()
        self.commits.note_opened()

    @property
    def is_remote(self) -> bool:
        return self.backend.is_remote

    @property
    def work_folder(self) -> Path:
        """The local folder for this archive: the archive itself, or its cache."""
        return self.backend.work_folder

    @property
    def pack_bytes(self) -> int:
        return self.backend.pack_bytes

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return side_by_side(self.backend, work, items)

    @cached_property
    def engine(self) -> duck.Connection:
        """Shared by built-in queries, each through a cursor of its own."""
        return duck.connect()

    def cursor_for(self, _query: str, connection: duck.Connection | None = None) -> duck.Connection:
        self._checks.note_use()
        return (connection or self.engine).cursor()

    def for_writing(self) -> "Store":
        return self

    def holds(self, path: str | os.PathLike[str]) -> bool:
        """Whether a path of this machine lies in the archive."""
        return isinstance(self.path, Path) and Path(path).is_relative_to(self.path)

    def is_alive(self, lease: str) -> bool:
        """Whether a writer may still be running."""
        return self.backend.is_alive(lease)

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

    def document(self, key: str, name: str | File, kind: type[T]) -> T:
        """One that the index names, or a file. The latest document of each key stays in memory."""
        if not (cached := self._documents.get(key)) or cached[0] != name:
            file = manifest.document(key, name) if isinstance(name, str) else name
            cached = self._documents[key] = name, self._decoded(file, kind)
        return cast(T, cached[1])

    def contents(self, catalog: Catalog) -> Contents:
        return (
            self.document(f"{catalog.id} contents", catalog.contents, Contents)
            if catalog.contents
            else Contents()
        )

    def invalid(self, file: File, error: Exception) -> DamagedError:
        return DamagedError(f"{self.path / file.path} is not one that fsarchive wrote: {error}")

    def verify(self, file: File) -> File:
        """The file if all of it is intact, or else its spare."""
        if file.path not in self._verified:
            spare = spare_of(file.path)
            if (fault := self.fault(file)) and (not spare or self.fault(replace(file, path=spare))):
                raise self._damage(file, fault)
            self._verified[file.path] = spare if fault and spare else file.path
        return (
            file if self._verified[file.path] == file.path else replace(file, path=self._verified[file.path])
        )

    def is_intact(self, file: File) -> bool:
        with suppress(DamagedError):
            return bool(self.verify(file))
        return False

    def fault(self, file: File) -> str | None:
        """What is wrong with a file, by reading all of it."""
        fault = self._fault(file)
        # The cache may hold blocks of a damaged object that has since been put right.
        return self._fault(file) if self.is_remote and fault not in (None, MISSING) else fault

    def _fault(self, file: File) -> str | None:
        with system_errors(f"read {self.path / file.path}"):
            try:
                with self.open(file) as stream:
                    intact = hashlib.file_digest(stream, "sha256").hexdigest().startswith(file.sha256)  # type: ignore[call-overload]
            except FileNotFoundError:
                return MISSING
        if not intact:
            self.backend.uncache(file)
        return None if intact else "does not match its checksum"

    def open(self, file: File) -> BinaryIO:
        return self.backend.open_file(file)

    def read_ahead(self, pack: File, row_groups: Collection[int] | None) -> int:
        return self.backend.read_ahead(pack, row_groups)

    def locate(self, file: File, *, portable: bool = False) -> str:
        return self.backend.locate(file, portable=portable)

    def name_of(self, file: File) -> str:
        """For messages."""
        return str(self.path / file.path)

    def download(self, path: str, target: Path) -> None:
        """A file that a writer has shared with its workers."""
        with self.backend.open(path) as shared, target.open("wb") as copy:
            shutil.copyfileobj(shared, copy)

    def may_read(self, file: File) -> bool:
        try:
            self.backend.read(file.path, 0, 0)
        except OSError as error:
            return not isinstance(error, PermissionError)
        return True

    def read(
        self,
        files: Iterable[File],
        columns: Columns,
        withheld: Mapping[str, str] | None = None,
        *,
        portable: bool = False,
        numbered: bool = False,
    ) -> str:
        """SQL for the rows of one table's files. `portable` names them for a stock DuckDB.

        This is where files are checked. A damaged one fails only the queries that need its rows.
        """
        listed, withheld = list(files), withheld or {}
        # Packs are many, and few queries read them. DuckDB always opens the first, to learn the columns.
        faults = self._checks.faults(listed[:1] if columns is PACKS else groups.opened(listed, withheld))
        locate = partial(self.locate, portable=portable)
        if faults:
            return groups.read_damaged(locate, listed, columns, withheld, faults, numbered=numbered)
        return groups.read(locate, listed, columns, withheld, numbered=numbered)

    def check_packs(self, catalogs: Iterable[Catalog]) -> None:
        """Before SQL reads them, so that an error can name a damaged one."""
        packs = [pack for catalog in catalogs for pack in self.contents(catalog).packs]
        for fault in self._checks.faults(packs).values():
            raise DamagedError(f"{fault}; `fsarchive check` tells the way out")

    def superseded(self, catalog: Catalog) -> list[str]:
        """Sources whose rows in the catalog's logs do not count. Only a union has any."""
        return []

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
            return MISSING not in str(error)

    def _decoded(self, file: File, kind: type[T]) -> T:
        fault = MISSING
        for path in (file.path, spare_of(file.path) or ""):
            with system_errors(f"read {self.path}/{path}"), suppress(FileNotFoundError):
                with self.open(replace(file, path=path)) as stream:
                    data = stream.read()
                if hashlib.sha256(data).hexdigest().startswith(file.sha256):
                    try:
                        return msgspec.json.decode(data, type=kind)
                    except msgspec.DecodeError as error:
                        raise self.invalid(file, error) from error
                fault = "does not match its checksum"
        raise self._damage(file, fault)

    def _damage(self, file: File, fault: str) -> DamagedError:
        return DamagedError(f"{self.name_of(file)} {fault}; `fsarchive check` tells the way out")

    def _no_archive(self) -> Exception:
        if not (self.path.exists() if isinstance(self.path, Path) else self.backend.names("")):
            return NotAnArchiveError(
                f"there is no archive at {self.path}; `fsarchive ingest FOLDER` makes one"
            )
        if {"views.sql", "locks"} <= {*self.backend.names("")}:
            return DamagedError(f"the archive {self.path} has lost its manifests; restore them from a copy")
        return NotAnArchiveError(f"{self.path} is not an archive: it has no manifests")
