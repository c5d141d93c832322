"""Reading an archive's files, each checked before it is used. Nothing here writes, or knows of commits."""

import hashlib
import io
import os
import shutil
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec

from fsarchive.errors import (
    ColdObject,
    ColdStorageError,
    DamagedError,
    DecryptionError,
    MissingFileError,
    system_errors,
)
from fsarchive.repository import groups, manifest
from fsarchive.repository.catalog import Catalog, Contents
from fsarchive.schema import PACKS, Columns
from fsarchive.storage import duck
from fsarchive.storage.backend import Backend, Hash, side_by_side
from fsarchive.storage.encryption.keyring import Keyring
from fsarchive.storage.files import File, spare_of
from fsarchive.storage.location import Location

T = TypeVar("T")
R = TypeVar("R")


MISSING, _CHANGED = "is missing", "does not match its checksum"


class FileStore:
    """`path` says where the archive is, for messages and to keep it out of scans."""

    def __init__(self, path: Location, backend: Backend, keyring: Keyring) -> None:
        self.path, self.backend, self.keyring = path, backend, keyring
        self.clear_memory()

    def clear_memory(self) -> None:
        # Files never change, so whatever was read or verified once stays valid.
        self._documents: dict[str, tuple[str | File, object]] = {}
        self._verified: dict[str, str] = {}  # for each path, that of its intact copy
        # By path, the files that SQL has named; the latest last. Else each query would have to pass its files along.
        self._named: dict[str, File] = {}
        self._stamps: dict[str, str | None] = {}  # a file that is replaced or rewritten is checked again
        self.answers: dict[str, list[tuple[Any, ...]]] = {}  # by query: see `State.fetch_once`

    @property
    def is_remote(self) -> bool:
        return self.backend.is_remote

    @property
    def work_folder(self) -> Path:
        """The local folder for this archive: the archive itself, its cache, or a temporary one."""
        return self.backend.work_folder

    @property
    def holds_work(self) -> bool:
        """Whether the working files of scans lie in the archive, and so where a cluster's workers see them."""
        return self.work_folder == self.path

    @property
    def pack_bytes(self) -> int:
        return self.backend.pack_bytes

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return side_by_side(self.backend, work, items)

    @cached_property
    def engine(self) -> duck.Connection:
        """Shared by built-in queries, each through a cursor of its own."""
        return duck.connect()

    @property
    def database(self) -> duck.Database:
        return duck.Database(lambda: self.engine.cursor(), self)

    def holds(self, path: str | os.PathLike[str]) -> bool:
        """Whether a path of this machine lies in the archive."""
        return isinstance(self.path, Path) and Path(path).is_relative_to(self.path)

    def is_alive(self, lease: str) -> bool:
        """Whether a writer may still be running."""
        return self.backend.is_alive(lease)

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
                    if self._matches(file, stream):
                        return None
            except FileNotFoundError:
                return MISSING
            except DecryptionError:
                pass
        self.backend.uncache(file)
        return _CHANGED

    def _matches(self, file: File, stream: BinaryIO) -> bool:
        digest: str = hashlib.file_digest(stream, lambda: self.hash_for(file)).hexdigest()  # type: ignore[call-overload]
        return digest.startswith(file.sha256)

    def hash_for(self, file: File) -> Hash:
        return self.backend.document_hash() if file.path.endswith(".json") else hashlib.sha256()

    def open(self, file: File) -> BinaryIO:
        return self.backend.open_file(file)

    def read_ahead(self, pack: File, spans: Collection[range] | None) -> int:
        return self.backend.read_ahead(pack, spans)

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

    def cold(self, files: Collection[File]) -> dict[File, ColdObject]:
        """Those that must be thawed first. Each is tried, since a thawed object keeps its storage class."""
        found = zip(files, self.each(self._as_cold, files), strict=True)
        return {file: cold for file, cold in found if cold}

    def _as_cold(self, file: File) -> ColdObject | None:
        if not self.is_remote:
            return None
        try:
            with system_errors(f"read {self.name_of(file)}"), suppress(FileNotFoundError):
                self.backend.read(file.path, 0, 0)
        except ColdStorageError as error:
            return error.objects[0]
        return None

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
        faults = self._faults(listed[:1] if columns is PACKS else groups.opened(listed, withheld))
        locate = partial(self.locate, portable=portable)
        if faults:
            return groups.read_damaged(locate, listed, columns, withheld, faults, numbered=numbered)
        return groups.read(locate, listed, columns, withheld, numbered=numbered)

    def check_packs(self, catalogs: Iterable[Catalog]) -> None:
        """Before SQL reads them, so that an error can name a damaged one."""
        packs = [pack for catalog in catalogs for pack in self.contents(catalog).packs]
        for fault in self._faults(packs).values():
            raise DamagedError(f"{fault}; `fsarchive check` tells the way out")

    def plainly_damaged(self, files: list[File]) -> list[File]:
        """Those that are missing or cut off, or whose footers are damaged. Of a cold one, only the size tells."""
        try:
            faults = set(self._faults(files))
        except ColdStorageError:
            cold = self.cold(files)
            faults = set(self._faults([file for file in files if file not in cold]))
            sizes = self.each(self.backend.size, [file.path for file in cold])
            faults.update(file.path for file, size in zip(cold, sizes, strict=True) if size != file.bytes)
        return [file for file in files if file.path in faults]

    def superseded(self, catalog: Catalog) -> list[str]:
        """Sources whose rows in the catalog's logs do not count. Only a union has any."""
        return []

    def _decoded(self, file: File, kind: type[T]) -> T:
        fault = MISSING
        for path in (file.path, spare_of(file.path) or ""):
            with system_errors(f"read {self.path}/{path}"), suppress(FileNotFoundError):
                data = b""
                with suppress(DecryptionError), self.open(replace(file, path=path)) as stream:
                    data = stream.read()
                if self._matches(file, io.BytesIO(data)):
                    try:
                        return msgspec.json.decode(data, type=kind)
                    except msgspec.DecodeError as error:
                        raise self.invalid(file, error) from error
                fault = _CHANGED
        raise self._damage(file, fault)

    def _damage(self, file: File, fault: str) -> DamagedError:
        kind = MissingFileError if fault == MISSING else DamagedError
        return kind(f"{self.name_of(file)} {fault}; `fsarchive check` tells the way out")

    def damage_behind(self, message: str, *, is_from_decoder: bool) -> str | None:
        """What is wrong with the file that an error of DuckDB names. Decoders name none, so then all are read."""
        named = list(reversed(self._named.values()))
        for file in named:
            if self.locate(file) in message and (fault := self.fault(file)):
                return f"{self.name_of(file)} {fault}"
        for file in named if is_from_decoder else ():
            fault = self.fault(file)
            if fault not in (None, MISSING):  # a file of an earlier query may have been vacuumed since
                return f"{self.name_of(file)} {fault}"
        return None

    def _faults(self, files: list[File]) -> dict[str, str]:
        """Check files before SQL names them. Returns what is wrong with any, by path."""
        stamps = {file.path: self.backend.stamp(file.path) for file in files}
        new = [f for f in files if f.path not in self._named or stamps[f.path] != self._stamps.get(f.path)]
        self._stamps.update(stamps)
        found = zip(new, self.each(self._quick_fault, new), strict=True)
        faults = {file.path: f"{self.name_of(file)} {fault}" for file, fault in found if fault}
        for file in files:
            self._named.pop(file.path, None)
            if file.path not in faults:
                self._named[file.path] = file
        return faults

    def _quick_fault(self, file: File) -> str | None:
        """DuckDB checks the pages of a sealed file as it reads them, so only its footer is checked here."""
        if file.footer:
            with (
                system_errors(f"read {self.name_of(file)}"),
                suppress(FileNotFoundError, DecryptionError),
                self.open(file) as stream,
            ):
                stream.seek(file.footer.start)
                if zlib.crc32(stream.read()) == file.footer.crc32:
                    return None
        elif "/data/packs/" in file.path:
            return None  # whatever is read from a pack is checked against its chunk's hash
        return self.fault(file)
