"""Leases in a folder.

Locks may hold on one machine only, or not at all. So a lock that is held proves that a writer runs, but a free
one does not prove that it has died.
"""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, Protocol

import msgspec

from fsarchive import times
from fsarchive.posix import identity
from fsarchive.storage.backend import Backend, Record

LONGEST_SILENCE = 3 * times.DAY  # after this, a silent writer that cannot be checked counts as dead


class LockingBackend(Backend, Protocol):
    @property
    def machine(self) -> str: ...

    def lock(self, path: str) -> AbstractContextManager[None]: ...

    def is_locked(self, path: str) -> bool: ...


class FileLease(NamedTuple):
    backend: LockingBackend
    name: str

    def renew(self, base: int) -> None:
        if self.is_revoked():
            return
        record = Record(base, self.backend.machine, os.getpid(), times.now())
        self.backend.replace(f"leases/{self.name}.json", msgspec.json.encode(record))

    def record(self) -> Record | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self.backend.read(f"leases/{self.name}.json"), type=Record)
        return None

    def is_running(self, silence: int | None = LONGEST_SILENCE) -> bool:
        if self.backend.is_locked(f"leases/{self.name}"):
            return True
        record = self.record()
        is_recent = record and times.now() - record.renewed_at < (silence or 0)
        return bool(is_recent) and not self.is_revoked() and not self.has_surely_died()

    def has_surely_died(self) -> bool:
        record = self.record()
        return not record or (
            record.machine == self.backend.machine and not identity.is_running(record.process)
        )

    def revoke(self) -> None:
        with suppress(FileNotFoundError):
            self.backend.move(f"leases/{self.name}", f"leases/{self.name}.revoked")

    def is_revoked(self) -> bool:
        return self.backend.size(f"leases/{self.name}") is None

    def remove(self) -> None:
        for ending in ("", ".json", ".revoked"):
            self.backend.delete(f"leases/{self.name}{ending}")


@contextmanager
def taken(backend: LockingBackend, base: int) -> Iterator[FileLease]:
    lease = FileLease(backend, os.urandom(6).hex())
    try:
        with backend.lock(f"leases/{lease.name}"):
            lease.renew(base)
            yield lease
    finally:
        lease.remove()  # after it is closed: NFS and exFAT keep a file that is open


def listed(backend: LockingBackend) -> list[FileLease]:
    found = [
        FileLease(backend, name)
        for name in {name.lstrip(".").partition(".")[0] for name in backend.names("leases")}
    ]
    if not all(lease.record() for lease in found):
        time.sleep(0.5)  # a writer that has only just begun would be taken for dead, and fail
    return found


def is_alive(backend: LockingBackend, name: str) -> bool:
    try:
        return name.isalnum() and FileLease(backend, name).is_running()
    except PermissionError:
        return True
