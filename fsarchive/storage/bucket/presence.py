"""Leases and claims as objects that their writer renews. Only the server's clock says how old they are."""

import os
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import msgspec

from fsarchive import times
from fsarchive.posix import identity
from fsarchive.storage.backend import Record
from fsarchive.storage.bucket.objects import Objects

EXPIRY = 60.0  # seconds without a renewal, after which a writer is taken for dead
_DEEPEST_CLAIM = 100  # folders; an object's name is limited, and a claim further up covers more


class BucketLease(NamedTuple):
    """The object `NAME` is never written again, so a renewal, in `NAME.json`, cannot undo a revocation."""

    objects: Objects
    name: str
    renewed_at: int | None = None  # as listed

    def record(self) -> Record | None:
        return _record(self.objects, f"leases/{self.name}")

    def is_running(self, silence: int | None = 0) -> bool:
        is_silent = self.renewed_at is None or _has_expired(self.objects, self.renewed_at)
        return silence is not None and not is_silent and not self.has_surely_died()

    def has_surely_died(self) -> bool:
        return _has_surely_died(self.record())

    def renew(self, base: int) -> None:
        """Nothing to do: a background thread renews the lease."""

    def revoke(self) -> None:
        # If this vacuum dies before its empty commit, the next must still find the lease, and make that commit.
        self.objects.put(f"leases/{self.name}.revoked", b"")
        self.objects.delete(f"leases/{self.name}")

    def is_revoked(self) -> bool:
        return not self.objects.head(f"leases/{self.name}")

    def remove(self) -> None:
        for ending in (".json", ".revoked"):
            self.objects.delete(f"leases/{self.name}{ending}")


@contextmanager
def lease(objects: Objects, base: int) -> Iterator[BucketLease]:
    new = BucketLease(objects, os.urandom(6).hex())
    objects.create(f"leases/{new.name}", _own_record(base))
    with _kept(objects, f"leases/{new.name}", renewed_in=f"leases/{new.name}.json"):
        yield new


def leases(objects: Objects) -> list[BucketLease]:
    found = {path.removeprefix("leases/"): each.modified for path, each in objects.list("leases").items()}
    return [
        BucketLease(objects, name, max(found[name], found.get(f"{name}.json", 0)) if name in found else None)
        for name in {name.partition(".")[0] for name in found}
    ]


@contextmanager
def claim(objects: Objects, keys: Sequence[str], *, wait: bool) -> Iterator[None]:
    """An object's name lists its keys.

    Each writer puts its object before it lists the others, so two rivals cannot miss each other.
    """
    mine = [key[:8] for key in keys[:_DEEPEST_CLAIM]]
    path, pause = f"locks/{os.urandom(6).hex()}.{'.'.join(mine)}", 0.2
    while True:
        objects.put(path, _own_record(0))
        with _kept(objects, path, renewed_in=path):
            if not any(
                _is_rival(objects, other, each.modified, mine)
                for other, each in objects.list("locks").items()
                if other != path
            ):
                yield
                return
        if not wait:
            raise BlockingIOError
        time.sleep(random.uniform(0, pause := min(2 * pause, EXPIRY / 15)))


def _is_rival(objects: Objects, path: str, renewed_at: int, mine: list[str]) -> bool:
    theirs = path.split(".")[1:]
    if not theirs:
        return False
    overlaps = theirs[-1] in mine or mine[-1] in theirs
    if _has_expired(objects, renewed_at) or (overlaps and _has_surely_died(_record(objects, path))):
        objects.delete(path)
        return False
    return overlaps


@contextmanager
def _kept(objects: Objects, path: str, *, renewed_in: str) -> Iterator[None]:
    """Renews an object for the length of the block, and then deletes it."""
    ended, written = Event(), {path}

    def renew() -> None:
        while not ended.wait(EXPIRY / 4):
            written.add(renewed_in)
            with suppress(OSError):
                objects.put(renewed_in, _own_record(0))

    (thread := Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        with suppress(OSError):  # then it expires
            for each in written:
                objects.delete(each)


def _has_expired(objects: Objects, renewed_at: int) -> bool:
    return objects.latest_time - renewed_at > EXPIRY * times.SECOND


def _own_record(base: int) -> bytes:
    return msgspec.json.encode(Record(base, _process_space(), os.getpid(), 0))


def _record(objects: Objects, path: str) -> Record | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(objects.get(path), type=Record)
    return None


def _has_surely_died(record: Record | None) -> bool:
    return not record or (
        bool(record.machine)
        and record.machine == _process_space()
        and not identity.is_running(record.process)
    )


@cache
def _process_space() -> str:
    """An id that two processes share only if each can see whether the other runs.

    Empty if the system does not provide one.
    """
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    return ""
