"""Key files. Each holds the archive's master key, wrapped under one passphrase, and is kept twice."""

import hashlib
import hmac
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from fsarchive import times
from fsarchive.errors import FormatError, NotFoundError, UsageError
from fsarchive.storage.backend import Backend, side_by_side
from fsarchive.storage.files import KEY_NAME, MANIFESTS, SPARE_MANIFESTS
from fsarchive.storage.location import Location

# RFC 9106's second recommended choice.
MEMORY_KIB, PASSES, LANES = 64 << 10, 3, 4
MOST_KEYS = 32  # a wrong passphrase is tried on each
_FOLDERS = (MANIFESTS, SPARE_MANIFESTS)


@dataclass(frozen=True)
class MasterKey:
    secret: bytes = field(default_factory=lambda: os.urandom(64), repr=False)

    @property
    def for_files(self) -> bytes:
        return self.secret[:32]

    @property
    def for_names(self) -> bytes:
        return self.secret[32:]

    def disguised(self, text: str) -> str:
        return hmac.digest(self.for_names, text.encode(), "sha256").hex()[:16]

    @property
    def id(self) -> str:
        return self.disguised("master key")


class Key(msgspec.Struct, frozen=True):
    """The limits keep someone else's file from taking all memory, or hours."""

    version: int
    master_id: str  # so that another archive's key is known as such without its passphrase
    created_at: int
    memory_kib: Annotated[int, msgspec.Meta(ge=128, le=2 << 20)]
    passes: Annotated[int, msgspec.Meta(ge=1, le=16)]
    lanes: Annotated[int, msgspec.Meta(ge=1, le=16)]
    salt: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)]
    wrapped: bytes = b""

    @staticmethod
    def wrapping(master: MasterKey, passphrase: bytes) -> "Key":
        key = Key(1, master.id, times.now(), MEMORY_KIB, PASSES, LANES, os.urandom(16))
        return msgspec.structs.replace(key, wrapped=aes_key_wrap(key._derived(passphrase), master.secret))

    def unwrapped(self, passphrase: bytes) -> MasterKey | None:
        with suppress(InvalidUnwrap):
            return MasterKey(aes_key_unwrap(self._derived(passphrase), self.wrapped))
        return None

    def dump(self) -> bytes:
        """With a checksum, so that damage is not taken for a wrong passphrase."""
        body = msgspec.json.encode(self)
        return body + b"\n" + _checksum(body)

    def _derived(self, passphrase: bytes) -> bytes:
        return Argon2id(
            salt=self.salt, length=32, iterations=self.passes, lanes=self.lanes, memory_cost=self.memory_kib
        ).derive(passphrase)


class KeyFiles:
    """An archive's keys, by their numbers. `backend` is the one beneath the wrapper."""

    def __init__(self, backend: Backend, location: Location, master: MasterKey | None = None) -> None:
        """Given the `master` key, a file that holds another counts as damaged."""
        self._backend, self._location, self._master = backend, location, master

    def every_copy(self) -> list[Key]:
        """Those that differ, as one may have been swapped for another archive's."""
        paths = [path for number in self._numbers()[:MOST_KEYS] for path in _paths(number)]
        return list(dict.fromkeys(filter(None, side_by_side(self._backend, self._read, paths))))

    def intact(self) -> dict[int, Key]:
        numbers = self._numbers()[:MOST_KEYS]
        found = zip(numbers, side_by_side(self._backend, self._either_copy, numbers), strict=True)
        return {number: key for number, key in found if key}

    def create(self, number: int, key: Key) -> None:
        """Raises FileExistsError if the number is taken."""
        path, spare = _paths(number)
        self._backend.create(path, key.dump())
        self._backend.replace(spare, key.dump())

    def add(self, master: MasterKey, passphrase: bytes) -> int:
        for number, key in self.intact().items():
            if key.unwrapped(passphrase):  # else removing one key would leave its passphrase working
                raise UsageError(f"key {number} has that passphrase already")
        key = Key.wrapping(master, passphrase)
        with self._backend.claim(["keys"], wait=True):
            numbers = self._numbers()
            if len(numbers) >= MOST_KEYS:
                raise UsageError(f"an archive has at most {MOST_KEYS} keys; remove one first")
            self.create(number := max(numbers, default=0) + 1, key)
        return number

    def remove(self, number: int) -> None:
        last = UsageError(f"key {number} is the last one, and without it nobody could open the archive")
        with self._backend.claim(["keys"], wait=True):
            if number not in self._numbers():
                raise NotFoundError(f"{self._location} has no key {number}; see `fsarchive key list`")
            keys = self.intact()
            if not keys.keys() - {number}:
                raise last
            self.delete(number)
            if number in keys and not self.intact():  # locks do not work here, and the other went meanwhile
                self.create(number, keys[number])
                raise last

    def delete(self, number: int) -> None:
        for path in _paths(number):
            self._backend.delete(path)

    def faults(self) -> Iterator[tuple[str, bool]]:
        """Each copy that is missing or damaged, and whether the other is good."""
        for number in self._numbers() or [1]:
            bad = [path for path in _paths(number) if not self._read(path)]
            yield from ((path, len(bad) == 1) for path in bad)

    def mend(self) -> None:
        with self._backend.claim(["keys"], wait=True):
            for number, key in self.intact().items():
                for path in (path for path in _paths(number) if not self._read(path)):
                    self._backend.replace(path, key.dump())

    def _numbers(self) -> list[int]:
        listed = side_by_side(self._backend, self._backend.names, _FOLDERS)
        return sorted(
            {int(match[1]) for names in listed for match in map(KEY_NAME.fullmatch, names) if match}
        )

    def _either_copy(self, number: int) -> Key | None:
        return next(filter(None, map(self._read, _paths(number))), None)

    def _read(self, path: str) -> Key | None:
        with suppress(FileNotFoundError, msgspec.DecodeError, KeyError):
            body, _, checksum = self._backend.read(path).partition(b"\n")
            if checksum != _checksum(body):
                return None
            if msgspec.json.decode(body, type=dict)["version"] != 1:
                raise FormatError(f"{self._location} was encrypted by a newer release; upgrade fsarchive")
            key = msgspec.json.decode(body, type=Key)
            return None if self._master and key.master_id != self._master.id else key
        return None


def _paths(number: int) -> list[str]:
    return [f"{folder}/key-{number}" for folder in _FOLDERS]


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode() + b"\n"
