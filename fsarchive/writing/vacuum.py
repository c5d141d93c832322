"""Deleting the files that no reader or writer can need any more."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from fsarchive import times
from fsarchive.errors import ColdStorageError, DamagedError, SystemFailure, system_errors
from fsarchive.repository import manifest
from fsarchive.repository.store import Store
from fsarchive.storage import leases
from fsarchive.storage.backend import Lease
from fsarchive.storage.files import spare_of
from fsarchive.views import published
from fsarchive.writing import aside, private
from fsarchive.writing.writer import commit_lock, writable_head, writing

GRACE = times.DAY
# Only what fsarchive wrote is ever deleted.
_OURS = re.compile(
    r"(?!aside/|[^/]+/work/)(?:.*/)?(?:(?P<lease>[0-9a-f]{12})-[0-9a-f]+\.(?:parquet|json|sqlite)|\..+\.[0-9a-f]{12}\.draft)"
)


class Vacuumed(NamedTuple):
    files: int
    bytes: int


def vacuum(store: Store, grace: int = GRACE, *, set_aside: bool = False) -> Vacuumed:
    """With `set_aside`, files are moved out of the way instead.

    A writer whose lock cannot be seen counts as dead after three grace periods without a commit, or three days if sooner.
    """
    return _vacuum(store, grace, min(grace * 3, leases.LONGEST_SILENCE), set_aside)


def vacuum_if_due(store: Store) -> None:
    """What writers call as they go. It waits for some garbage to gather, since a vacuum reads every state."""
    with suppress(DamagedError):  # nothing is deleted until that is repaired
        numbers = store.manifest_numbers()
        overdue = len(numbers) > 1 and store.age_of(numbers[1]) > GRACE * 5 // 4
        purged = numbers[0] < store.head_and_newest()[0].manifest.purge_before
        if overdue or purged or not all(lease.is_running() for lease in store.backend.leases()):
            vacuum(store)


def purge(store: Store) -> None:
    """Vacuum after a commit that purges, while the whole archive is claimed.

    Checkpoints are deleted too, as they hold listings.
    """
    private.drop_work(store, only_stale=False)
    _vacuum(store, GRACE, None, set_aside=False)


def _vacuum(store: Store, grace: int, silence: int | None, set_aside: bool) -> Vacuumed:
    backend = store.backend
    with system_errors(f"vacuum the archive {store.path}"):
        backend.read_clock()
        # The order matters. Files are listed first, so each file's writer either shows up among the leases,
        # or has ended and made its commits.
        found = [match for match in map(_OURS.fullmatch, backend.walk()) if match]
        running, dead = _sort_out_leases(store, silence)
        with commit_lock(store), store.commits.steady():
            store.commits.refresh()
            head, _ = writable_head(store)
            for (
                catalog
            ) in head.catalogs():  # raises if any document is lost, as its files would pass for garbage
                store.contents(catalog)
            head.require_all_sources()
            numbers = store.manifest_numbers()
            first = max(_first_in_grace(store, numbers, grace), head.manifest.purge_before)
            keep_from = min([first, head.manifest.number, *running.values()])
            needed = _needed(store, [number for number in numbers if number >= keep_from])
            kept_aside = aside.originals(store)
            # Oldest first, and before their files: an interrupted vacuum leaves every remaining state whole.
            past = [manifest.path_of(number) for number in numbers if number < keep_from]
            garbage = [
                match[0]
                for match in found
                if match[0] not in needed
                if (match["lease"] not in running if match["lease"] else not running)
            ]

            def remove(path: str) -> int | None:
                size = backend.size(path)
                if (set_aside or path in kept_aside) and "/spare/" not in path:
                    try:
                        aside.put(store, path)
                    except ColdStorageError:  # it cannot be moved, so it stays
                        return None
                elif size is not None:
                    backend.delete(path)
                return size

            removed = [remove(copy) for path in past for copy in (spare_of(path) or "", path)]
            sizes = [size for size in (*removed, *store.each(remove, garbage)) if size is not None]
            store.commits.refresh()
            for lease in dead:
                lease.remove()
            published.write(head)
        private.drop_work(store, only_stale=True)
        return Vacuumed(len(sizes), sum(sizes))


def _sort_out_leases(store: Store, silence: int | None) -> tuple[dict[str, int], list[Lease]]:
    """Split the leases into running writers, each with the commit that it began from, and dead ones, which
    can no longer commit.
    """
    running, dead = {}, []
    with commit_lock(store):
        writable_head(store)
        for lease in store.backend.leases():
            if lease.is_running(silence):
                running[lease.name] = record.base if (record := lease.record()) else 0
            else:
                lease.revoke()
                dead.append(lease)
    if dead:
        # A revoked writer may have checked its lease already. Then either it loses the race for the next
        # manifest, or we see its files.
        try:
            with writing(store) as writer:
                writer.commit(lambda _: [])
        except SystemFailure:
            # Their files may be what fills the disk, and on this machine it is certain that they have died.
            if not all(lease.has_surely_died() for lease in dead):
                raise
    return running, dead


def _needed(store: Store, numbers: list[int]) -> set[str]:
    needed, seen = set[str](), set[str]()
    for number in reversed(numbers):
        with suppress(DamagedError):  # a superseded state, which serves only queries that are still running
            needed.update(file.path for file in store.snapshot(number).files(seen))
    return needed | set(filter(None, map(spare_of, needed)))


def _first_in_grace(store: Store, numbers: list[int], grace: int) -> int:
    """The oldest state that was still the head less than the grace period ago."""
    return next((old for old, new in pairwise(numbers) if store.age_of(new) < grace), numbers[-1])
