"""Checking each copy of each file, and putting a good one in the place of a bad one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from shutil import copyfileobj

from fsarchive.errors import ColdStorageError, DamagedError, UsageError
from fsarchive.posix.durable import Access
from fsarchive.repository import manifest, registry
from fsarchive.repository.file_store import MISSING
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage.files import ASIDE, File, original_of, spare_of
from fsarchive.views import published
from fsarchive.writing import aside

manifest_path = manifest.path_of


def with_spares(snapshot: Snapshot, files: Iterable[File]) -> Iterator[File]:
    for file in files:
        yield file
        if snapshot.manifest.format > 1 and (spare := spare_of(file.path)):
            yield replace(file, path=spare)


def manifest_faults(store: Store, numbers: Iterable[int]) -> Iterator[tuple[str, str]]:
    """A missing spare is not a fault, because a killed writer can leave a manifest without one."""
    for number in numbers:
        path = manifest.path_of(number)
        for copy in (path, spare_of(path) or ""):
            if not _manifest_at(store, copy, number):
                is_there = store.backend.size(copy) is not None
                yield from [(copy, "is damaged" if is_there else MISSING)] if is_there or copy == path else []


def key_faults(store: Store) -> list[tuple[str, bool]]:
    """Each copy of a key that is missing or damaged, and whether a repair can put it back."""
    return list(store.keys.faults()) if store.keys else []


def missing_of(store: Store, number: int) -> tuple[list[File], bool]:
    """The files that a commit wrote and that are not there; and whether any of its entries are."""
    with suppress(DamagedError):
        snapshot = store.snapshot(number)
        written = [
            f for f in snapshot.files(lease=snapshot.manifest.lease) if snapshot.manifest.lease in f.path
        ]
        missing = [f for f in written if store.backend.size(f.path) is None and not store.is_intact(f)]
        return missing, any("/current/" in file.path for file in written if file not in missing)
    return [], False


def is_derived(file: File) -> bool:
    """Whether a repair can compute it again."""
    derived = (
        folder for table in registry.SOURCE_TABLES.values() if table.is_derived for folder in table.folders
    )
    return any(f"/{folder}/" in file.path for folder in ("index", *derived))


def put_back(store: Store, donor: Store | None) -> None:
    """Replace each bad file with its spare, with a good one that was set aside, or with that of a copy of the archive."""
    if store.keys:
        store.keys.mend()
    stores = [store, *filter(None, [donor])]
    numbers = store.manifest_numbers()
    if donor and numbers:
        numbers += _later_in(donor, store, numbers)
    for number in numbers:
        path = manifest.path_of(number)
        copies = (path, spare_of(path) or "")
        if good := next(((s, p) for s in stores for p in copies if _manifest_at(s, p, number)), None):
            wanted_copies = copies if good[0].snapshot(number).manifest.format > 1 else copies[:1]
            for copy in (copy for copy in wanted_copies if not _manifest_at(store, copy, number)):
                _copy(*good, store, copy)
    tried = set[str]()
    # A document that is put back may name more files.
    while wanted := [pair for pair in _wanted(store.afresh()) if pair[0].path not in tried]:
        for file, access in wanted:
            tried.add(file.path)
            if _is_known_bad(store, file):
                original = original_of(file.path)
                paths = (original, spare_of(original) or original, f"{ASIDE}/{original}")
                found = ((s, p) for s in stores for p in paths if not s.fault(replace(file, path=p)))
                if good := next(found, None):
                    _copy(*good, store, file.path, access)
    with suppress(DamagedError):
        published.write(store.afresh().head_and_newest()[0])


def _is_known_bad(store: Store, file: File) -> bool:
    with suppress(ColdStorageError):
        return bool(store.fault(file))
    return False


def _later_in(donor: Store, store: Store, numbers: list[int]) -> list[int]:
    """A later commit that the archive knows it has lost, if the copy has it."""
    with suppress(DamagedError):
        head, newest = store.head_and_newest()
        if head.manifest.archive != donor.head_and_newest()[0].manifest.archive:
            raise UsageError(
                f"{donor.path} is not a copy of this archive; `fsarchive merge` brings in another"
            )
        return [newest] if newest not in numbers else []
    return []


def _wanted(store: Store) -> Iterator[tuple[File, Access | None]]:
    seen = set[str]()
    for number in reversed(store.manifest_numbers()):
        with suppress(DamagedError):
            snapshot = store.snapshot(number)
            for file in with_spares(snapshot, snapshot.files(seen)):
                group = snapshot.manifest.groups.get(file.group or "")
                yield file, Access(group.gid, group.mode) if group else None
    yield from ((file, None) for file in aside.lost_files(store))


def _manifest_at(store: Store, path: str, number: int) -> bool:
    with suppress(FileNotFoundError, DamagedError):
        return bool(store.parse_manifest(number, store.backend.read(path)))
    return False


def _copy(origin: Store, path: str, store: Store, target: str, access: Access | None = None) -> None:
    aside.put(store, target)
    with origin.backend.open(path) as good, store.backend.write(target) as new:
        copyfileobj(good, new)
    store.backend.open_to_readers(target, access)
    store.backend.sync([target])
