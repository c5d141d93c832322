"""The wrapper. Each file keeps its path, and is encrypted as it passes."""

import hmac
import io
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, cast

from fsarchive.errors import DecryptionError, UsageError
from fsarchive.posix.durable import Access
from fsarchive.posix.scratch import scratch
from fsarchive.storage.backend import Around, Backend, Hash, Lease
from fsarchive.storage.duck_files import DuckFiles
from fsarchive.storage.encryption import segments
from fsarchive.storage.encryption.keys import MasterKey
from fsarchive.storage.files import File, original_of
from fsarchive.storage.location import Location

_SMALLEST_PADDING_STEP = 4096


class EncryptedBackend(Backend):
    """A file that was changed, cut, reordered or swapped raises DecryptionError when that part is read."""

    def __init__(self, inner: Backend, key: MasterKey, location: Location) -> None:
        self._inner, self._key, self._location = inner, key, location
        self.is_remote, self.workers = inner.is_remote, inner.workers
        self._duck_files = DuckFiles(str(location), self)
        inner.disguise_machine(self._key.disguised)

    @cached_property
    def work_folder(self) -> Path:
        """Working files are plain, so they lie neither in the archive nor in the cache."""
        return scratch() / self._key.disguised("work")

    @property
    def pack_bytes(self) -> int:
        """At random, or a known large file would always be cut into packs of the same sizes."""
        return self._inner.pack_bytes - secrets.randbelow(self._inner.pack_bytes // 4)

    def padded(self, size: int) -> int:
        """By the Padmé rule, which rounds a size to a few leading bits."""
        exponent = size.bit_length() - 1
        step = max(_SMALLEST_PADDING_STEP, 1 << exponent - exponent.bit_length())
        return size + -size % step

    def document_hash(self) -> Hash:
        return hmac.new(self._key.for_names, digestmod="sha256")

    def locate(self, file: File, *, portable: bool = False) -> str:
        if portable:
            raise UsageError(
                f"{self._location} is encrypted, so only fsarchive can read it; "
                "`fsarchive export` makes a plain copy for other programs"
            )
        return self._duck_files.name_of(file)

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes:
        if not length:  # it only asks whether the file can be read
            return self._inner.read(path, 0, 0)
        is_whole = not start and length < 0
        stored = io.BytesIO(self._inner.read(path)) if is_whole else self._inner.open(path)
        with self._decrypted(path, stored) as stream:
            stream.seek(start)
            return stream.read(length)

    def open(self, path: str) -> BinaryIO:
        return self._decrypted(path, self._inner.open(path))

    def open_file(self, file: File, around: Around | None = None) -> BinaryIO:
        stored = _as_stored(file)

        def stored_around(position: int) -> range:
            span = around(segments.plain_size(position)) if around else range(0)
            return span and segments.stored_span(span, stored.bytes)

        return self._decrypted(file.path, self._inner.open_file(stored, stored_around), stored)

    def read_ahead(self, pack: File, spans: Collection[range] | None) -> int:
        stored = _as_stored(pack)
        if spans is not None:
            spans = [range(segments.HEADER), *(segments.stored_span(span, stored.bytes) for span in spans)]
        return self._inner.read_ahead(stored, spans)

    def size(self, path: str) -> int | None:
        stored = self._inner.size(path)
        return stored and segments.plain_size(stored)

    def write(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._encrypting(path, self._inner.write(path)))

    def create(self, path: str, data: bytes) -> None:
        self._inner.create(path, self._encrypted(path, data))

    def replace(self, path: str, data: bytes) -> None:
        self._inner.replace(path, self._encrypted(path, data))

    def move(self, path: str, target: str) -> None:
        if original_of(path) == original_of(target):
            self._inner.move(path, target)
            return
        with self.open(path) as old, self.write(target) as new:  # a file is bound to its path
            shutil.copyfileobj(old, new)
        self.sync([target])
        self.delete(path)

    def claim(self, keys: Sequence[str], *, wait: bool) -> AbstractContextManager[None]:
        return self._inner.claim(list(map(self._key.disguised, keys)), wait=wait)

    def uncache(self, file: File | None = None) -> None:
        self._inner.uncache(file and _as_stored(file))

    # The rest has nothing to hide.

    def stamp(self, path: str) -> str | None:
        return self._inner.stamp(path)

    def open_to_readers(self, path: str, access: Access | None) -> None:
        self._inner.open_to_readers(path, access)

    def sync(self, paths: Iterable[str]) -> None:
        self._inner.sync(paths)

    def is_pending(self, path: str) -> bool:
        return self._inner.is_pending(path)

    def delete(self, path: str) -> None:
        self._inner.delete(path)

    def names(self, folder: str) -> list[str]:
        return self._inner.names(folder)

    def walk(self, folder: str = "") -> Iterator[str]:
        return self._inner.walk(folder)

    def commit_lock(self) -> AbstractContextManager[object]:
        return self._inner.commit_lock()

    def lease(self, base: int) -> AbstractContextManager[Lease]:
        return self._inner.lease(base)

    def leases(self) -> Sequence[Lease]:
        return self._inner.leases()

    def is_alive(self, lease: str) -> bool:
        return self._inner.is_alive(lease)

    def age(self, path: str) -> int | None:
        return self._inner.age(path)

    def read_clock(self) -> None:
        self._inner.read_clock()

    def enter_generation(self, name: str) -> bool:
        return self._inner.enter_generation(name)

    def _encrypting(self, path: str, stored: BinaryIO) -> segments.Encrypting:
        return segments.Encrypting(self._key.for_files, original_of(path), stored)

    def _encrypted(self, path: str, data: bytes) -> bytes:
        stream = self._encrypting(path, stored := io.BytesIO())
        stream.write(data)
        stream.finish()
        return stored.getvalue()

    def _decrypted(self, path: str, stored: BinaryIO, cached: File | None = None) -> BinaryIO:
        damage = partial(self._damage, path, cached)
        return cast(BinaryIO, segments.Decrypted(self._key.for_files, original_of(path), stored, damage))

    def _damage(self, path: str, cached: File | None) -> DecryptionError:
        if cached:  # it may be put right, and is then encrypted anew
            self._inner.uncache(cached)
        return DecryptionError(f"{self._location / path} is damaged, or was tampered with")


def _as_stored(file: File) -> File:
    """Its checksum is of the plain bytes, so the back end beneath gets none."""
    return replace(file, bytes=segments.stored_size(file.bytes), sha256="")
