"""Opening an encrypted archive: a caller's passphrases, and the master key that one of them has unwrapped."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fsarchive.errors import DamagedError, PassphraseError
from fsarchive.posix import durable
from fsarchive.storage.backend import Backend
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.files import MANIFEST_NAME, MANIFESTS, SPARE_MANIFESTS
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
            self.unlocked = self._unlock(backend, location)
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

    def _unlock(self, backend: Backend, location: Location) -> Unlocked:
        if not (keys := key_files(backend, location).every_copy()):
            raise lost_keys(location)
        has_stranger = len({key.master_id for key in keys}) > 1
        candidates: Iterable[bytes] | None = self._given
        if candidates is None:
            candidates = passphrases.from_environment() or passphrases.prompted(location)
        has_tried = False
        for passphrase in candidates:
            has_tried = True
            for key in keys:
                master = key.unwrapped(passphrase)
                if master and (not has_stranger or _opens_a_manifest(master, backend, location)):
                    return Unlocked(master, key)
        variable = passphrases.VARIABLE
        if has_tried:
            raise PassphraseError(
                f"wrong passphrase for the encrypted archive {location}. For a run that opens two archives, "
                f"{variable}_FILE may have one on each line"
            )
        raise PassphraseError(
            f"{location} is encrypted, and its passphrase is missing; set {variable} or {variable}_FILE, "
            "or type it in a terminal or a notebook"
        )


def _opens_a_manifest(master: "MasterKey", backend: Backend, location: Location) -> bool:
    from fsarchive.storage.encryption.backend import EncryptedBackend

    for name in filter(MANIFEST_NAME.fullmatch, backend.names(MANIFESTS)):
        with suppress(DamagedError, FileNotFoundError):
            return bool(EncryptedBackend(backend, master, location).read(f"{MANIFESTS}/{name}"))
    return False


def key_files(backend: Backend, location: Location, master: "MasterKey | None" = None) -> "KeyFiles":
    from fsarchive.storage.encryption.keys import KeyFiles

    return KeyFiles(backend, location, master)


def lost_keys(location: Location) -> DamagedError:
    return DamagedError(
        f"{location} is encrypted, but its key files are gone or damaged, in both {MANIFESTS}/ and "
        f"{SPARE_MANIFESTS}/; copy {MANIFESTS}/key-* back from a copy of the archive"
    )


def refuse_if_was_encrypted(location: Location) -> None:
    """Whoever can write to a bucket could empty it, or put a plain archive there, and wait for the next upload."""
    if os.path.exists(mark := _mark(location)):
        raise DamagedError(
            f"{location} was an encrypted archive, and its key files are gone. Copy {MANIFESTS}/key-* back from a "
            f"copy of it. If the place is empty, `fsarchive key create` starts anew; for a plain archive, delete {mark}"
        )


def _remember(location: Location) -> None:
    with suppress(OSError):
        if not (mark := _mark(location)).exists():
            durable.create(mark, inherit=False).close()


def _mark(location: Location) -> Path:
    return cache_root() / "encrypted" / hashlib.sha256(os.fsencode(location)).hexdigest()[:16]
