"""Opening an encrypted archive: a caller's passphrases, and the master key that one of them has unwrapped."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fsarchive.errors import DamagedError, PassphraseError
from fsarchive.posix import durable
from fsarchive.storage.backend import Backend
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.files import MANIFESTS, SPARE_MANIFESTS
from fsarchive.storage.location import Location, cache_root

if TYPE_CHECKING:
    from fsarchive.storage.encryption.keys import Key, KeyFiles, MasterKey


class Unlocked(NamedTuple):
    master: "MasterKey"
    by: "Key"


class Keyring:
    """Only an encrypted archive makes it import `cryptography`, or look for a passphrase."""

    def __init__(self, passphrase: str | None = None) -> None:
        self._given = None if passphrase is None else passphrases.from_text(passphrase)
        self.unlocked: Unlocked | None = None

    def __getstate__(self) -> dict[str, object]:
        """A cluster's worker gets the master key, but no passphrase."""
        return {"_given": [], "unlocked": self.unlocked}

    def for_another_archive(self) -> "Keyring":
        other = Keyring()
        other._given = self._given
        return other

    def opened(self, backend: Backend, location: Location) -> Backend:
        from fsarchive.storage.encryption.backend import EncryptedBackend

        if not self.unlocked:
            self.unlocked = self._unlock(key_files(backend, location).intact(), location)
            _remember(location)
        return EncryptedBackend(backend, self.unlocked.master, location)

    def make_first_key(self, backend: Backend, location: Location, passphrase: bytes) -> None:
        from fsarchive.storage.encryption.keys import Key, MasterKey

        key = Key.wrapping(master := MasterKey(), passphrase)
        key_files(backend, location).create(1, key)
        self.unlocked = Unlocked(master, key)
        _remember(location)

    def withdraw_first_key(self, backend: Backend, location: Location) -> None:
        key_files(backend, location).delete(1)
        _mark(location).unlink(missing_ok=True)

    def _unlock(self, keys: Mapping[int, "Key"], location: Location) -> Unlocked:
        if not keys:
            raise lost_keys(location)
        candidates: Iterable[bytes] | None = self._given
        if candidates is None:
            candidates = passphrases.from_environment() or passphrases.prompted(location)
        has_tried = False
        for passphrase in candidates:
            has_tried = True
            for key in keys.values():
                if master := key.unwrapped(passphrase):
                    return Unlocked(master, key)
        if has_tried:
            raise PassphraseError(f"wrong passphrase for the encrypted archive {location}")
        variable = passphrases.VARIABLE
        raise PassphraseError(
            f"{location} is encrypted, and its passphrase is missing; set {variable} or {variable}_FILE, "
            "or type it in a terminal or a notebook"
        )


def key_files(backend: Backend, location: Location) -> "KeyFiles":
    from fsarchive.storage.encryption.keys import KeyFiles

    return KeyFiles(backend, location)


def lost_keys(location: Location) -> DamagedError:
    return DamagedError(
        f"{location} is encrypted, but its key files are gone or damaged, in both {MANIFESTS}/ and "
        f"{SPARE_MANIFESTS}/; put one back from a copy"
    )


def refuse_if_was_encrypted(location: Location) -> None:
    """Whoever can write to a bucket could empty it, or put a plain archive there, and wait for the next upload."""
    if os.path.exists(mark := _mark(location)):
        raise DamagedError(
            f"{location} was an encrypted archive, and its key files are gone. Put them back from a copy, or "
            f"start anew with `fsarchive key create`; to use a plain archive there, delete {mark}"
        )


def _remember(location: Location) -> None:
    with suppress(OSError):
        if not (mark := _mark(location)).exists():
            durable.create(mark, inherit=False).close()


def _mark(location: Location) -> Path:
    return cache_root() / "encrypted" / hashlib.sha256(os.fsencode(location)).hexdigest()[:16]
