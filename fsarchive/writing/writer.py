"""Changing an archive: new files first, under a lease, then one manifest that makes them all count.

A commit is safe without any lock. It builds on the head, and creates the next manifest only if that is absent.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count

from fsarchive import times
from fsarchive.errors import BusyError, DamagedError, FormatError, system_errors
from fsarchive.posix.durable import Access
from fsarchive.repository import manifest, registry, slices
from fsarchive.repository.catalog import Catalog, Source
from fsarchive.repository.manifest import Index, Manifest
from fsarchive.repository.new_files import NewFiles
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.backend import Lease
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.storage.files import PUBLIC, File, spare_of
from fsarchive.tables.index import building
from fsarchive.tables.parquet import Tables
from fsarchive.version import FORMAT_VERSION
from fsarchive.views import published, tag_log

Change = Callable[[Snapshot], Iterable[Catalog]]
Confirm = Callable[[Snapshot, Snapshot], None]


_CHANGED = "another writer changed the archive meanwhile, so nothing was done; run it again"


def commit_lock(store: Store) -> AbstractContextManager[object]:
    return store.backend.commit_lock()


def writable_head(store: Store, *, repairing: bool = False) -> tuple[Snapshot, int]:
    head, newest = store.head_and_newest()
    if head.manifest.number < newest and not repairing:
        raise DamagedError(store.why_not_newest(head, newest))
    if head.manifest.column_count > registry.column_count():
        raise FormatError(
            f"{store.path} has columns of a newer release, which this one would lose; upgrade fsarchive"
        )
    return head, newest


@contextmanager
def writing(store: Store, *, repairing: bool = False, confirm: Confirm | None = None) -> Iterator["Writer"]:
    """A writer, whose lease protects its new files and every state from the one it began with.

    One that is `repairing` builds on the last whole state, even if there is a later commit.
    `confirm` gets the head and the state that would follow it, and may raise. Until then the new files are private.
    """
    with system_errors(f"write to the archive {store.path}"), translated_errors(store), ExitStack() as locks:
        locks.enter_context(store.commits.steady())
        with commit_lock(store):
            began, _ = writable_head(store, repairing=repairing)
            lease = locks.enter_context(store.backend.lease(began.manifest.number))
            _restore_spare(store, began.manifest)
        writer = Writer(store, lease, repairing=repairing, confirm=confirm)
        locks.callback(writer.discard_unused)
        yield writer


class Writer(NewFiles):
    def __init__(self, store: Store, lease: Lease, *, repairing: bool, confirm: Confirm | None) -> None:
        super().__init__(store, lease.name)
        self._lease, self._repairing, self._confirm = lease, repairing, confirm
        self._young_until = time.monotonic() + (5 if store.is_remote else 0)
        self._groups_before = self.groups

    def commit(self, change: Change, *, purge: bool = False, codec: str | None = None) -> Snapshot:
        """Apply a change, which returns the catalogs that it replaces, to whatever the head is by now.

        The change may be called again, on a later head. With `purge`, earlier states are due for vacuum at once.
        """
        return self._commit(lambda head: self._index_with(head, change(head)), purge, codec)

    def commit_on(
        self, base: Snapshot, catalogs: Iterable[Catalog], *, purge: bool = False, codec: str | None = None
    ) -> Snapshot:
        """Replace catalogs that were worked out from an earlier state. Only the configuration may have changed since."""
        base.require_all_sources()
        changed = list(map(self.indexed, catalogs))

        def carried_over(head: Snapshot) -> Iterator[Catalog]:
            for compartment in {*base.compartments, *head.compartments}:
                then, now = base.catalog(compartment), head.catalog(compartment)
                has_both = any(c.id == compartment and then.conf not in (c.conf, now.conf) for c in changed)
                if has_both or replace(now, conf=then.conf) != then:
                    raise BusyError(_CHANGED)
            for catalog in changed:
                is_same = catalog.conf == base.catalog(catalog.id).conf
                yield replace(catalog, conf=head.catalog(catalog.id).conf) if is_same else catalog

        return self.commit(carried_over, purge=purge, codec=codec)

    def indexed(self, catalog: Catalog) -> Catalog:
        """With indexes again, if a step has rewritten many parts."""
        if not building.is_lagging(catalog):
            return catalog
        with duck.connect(memory_limit=512 << 20) as db:
            return building.indexed(Tables(self, db), catalog)

    def commit_repair(self, base: Snapshot, catalogs: list[Catalog], lost: Set[str]) -> None:
        """Replace catalogs, and take out the compartments and sources whose documents are `lost`, by their keys."""

        def index_for(head: Snapshot) -> Index:
            if head.manifest.number != base.manifest.number:
                raise BusyError(_CHANGED)
            return self._index_with(head, catalogs, lost)

        self._commit(index_for, False, None)

    def _commit(self, index_for: Callable[[Snapshot], Index], purge: bool, codec: str | None) -> Snapshot:
        lease = self._lease
        with commit_lock(self.store):
            for attempt in count():
                head, newest = writable_head(self.store, repairing=self._repairing)
                if head.manifest.groups != self._groups_before:
                    raise BusyError("the archive's column groups changed meanwhile; run it again")
                # Check the lease after reading the head: a vacuum that revokes it later commits first, which
                # makes this try fail. A new writer that has seen no commit but its own can therefore skip the
                # request.
                has_seen_others = head.manifest.lease != self.lease and head.manifest != self._began
                if (
                    has_seen_others or attempt or time.monotonic() >= self._young_until
                ) and lease.is_revoked():
                    raise BusyError(
                        "a vacuum took this run for dead, so it recorded nothing more; run it again"
                    )
                new = replace(
                    head.manifest,
                    number=newest + 1,
                    committed_at=times.now(),
                    lease=self.lease,
                    pages=self._pages(head, index_for(head)),
                    compression=codec or head.manifest.compression,
                    groups=dict(self.groups),
                    purge_before=newest + 1 if purge else head.manifest.purge_before,
                    column_count=registry.column_count(),
                    format=FORMAT_VERSION,
                )
                snapshot = Snapshot(self.store, new)
                if self._confirm:
                    self._confirm(head, snapshot)
                needed = self._open_to_readers(snapshot)
                self.store.backend.sync(needed)
                # From here on the commit may have succeeded, even if an error is raised. If it has not,
                # vacuum deletes the files.
                self._uncommitted -= needed
                if publish(self.store, new, head.manifest.number):
                    break
                self._uncommitted |= needed
                time.sleep(random.uniform(0, min(2, 0.05 * 2**attempt)) * self.store.is_remote)
                self.store.commits.refresh()
        self._groups_before = self.groups
        with suppress(OSError):  # the commit stands, and the next writer tries again
            if not self.store.is_remote or published.may_differ(head, snapshot):
                published.write(snapshot)
            lease.renew(self._began.number)
        return snapshot

    def _open_to_readers(self, snapshot: Snapshot) -> set[str]:
        """Give the new files that a state needs their permissions, and return their paths."""
        files = {
            file.path: file for file in snapshot.files(lease=self.lease) if file.path in self._uncommitted
        }
        for file in files.values():
            group = self.groups[file.group] if file.group else None
            for copy in filter(None, (file.path, spare_of(file.path))):
                self.store.backend.open_to_readers(copy, Access(group.gid, group.mode) if group else None)
        return set(files)

    def _index_with(self, head: Snapshot, changed: Iterable[Catalog], lost: Set[str] = frozenset()) -> Index:
        catalogs = {catalog.id: catalog for catalog in changed}
        is_upgrade = head.manifest.format < FORMAT_VERSION
        if is_upgrade:
            catalogs = {c: head.catalog(c) for c in head.compartments if c not in lost} | catalogs
        if head.manifest.format == 1:
            catalogs = {key: self._upgraded(catalog) for key, catalog in catalogs.items()}
        if any({"mode", "uid", "gid", "acl"} & {*group.columns} for group in self.groups.values()):
            catalogs = {
                key: c.with_sources(*map(Source.without_owners_above, c.sources))
                for key, c in catalogs.items()
            }
        catalogs = {key: self._with_tags_written(catalog) for key, catalog in catalogs.items()}
        replaced = {*catalogs, *lost}
        index = {key: name for key, name in head.index.items() if key.partition("/")[0] not in replaced}
        for catalog in catalogs.values():
            before = {} if catalog.id in lost else _documents(head.catalog(catalog.id))
            its_keys = () if catalog.id in lost else head.compartments.get(catalog.id, ())
            index |= {key: head.index[key] for key in its_keys if key not in before and key not in lost}
            for key, document in _documents(catalog).items():
                is_known = not is_upgrade and key in head.index and key in before
                if is_known and (before[key] is document or before[key] == document):
                    index[key] = head.index[key]
                elif isinstance(document, Source):
                    index[key] = self._write_source(
                        catalog.id, document, head.slices_of(key) if is_known else []
                    )
                else:
                    index[key] = _name(self.write_document(catalog.id, document))
        return index

    def _write_source(self, compartment: str, source: Source, kept: list[str]) -> str:
        document = slices.document_of(
            source, lambda each: _name(self.write_document(compartment, each, kept))
        )
        return _name(self.write_document(compartment, document))

    def _pages(self, head: Snapshot, index: Index) -> tuple[str, ...]:
        before = list(zip(head.pages, head.manifest.pages, strict=True))
        return tuple(
            before[n][1]
            if n < len(before) and before[n][0] == page
            else _name(self.write_document(PUBLIC, page))
            for n, page in enumerate(manifest.paged(index))
        )

    def _with_tags_written(self, catalog: Catalog) -> Catalog:
        if not catalog.new_tags:
            return catalog
        with duck.connect() as db:
            tables = Tables(self, db)
            added = tables.saved(f"from {tag_log.as_rows(catalog.new_tags)}")
            files = tables.append(f"{catalog.id}/catalog/tags", registry.TAGS, catalog.tags, added)
        return replace(catalog, tags=files, new_tags=())

    def _upgraded(self, catalog: Catalog) -> Catalog:
        """With the second copies and the recipes that older formats lack."""
        store = self.store
        for file in (
            file for file in catalog.files() if self.lease not in file.path and not store.fault(file)
        ):
            store.backend.replace(spare_of(file.path) or "", store.backend.read(file.path))
        with suppress(DamagedError), duck.connect() as db:
            if (contents := store.contents(catalog)).pieces:
                recipes = Tables(self, db).write_recipes(catalog.id, contents.pieces)
                return replace(
                    catalog, contents=self.write_document(catalog.id, replace(contents, recipes=recipes))
                )
        return catalog


def publish(store: Store, new: Manifest, base: int | None) -> bool:
    """Whether the manifest became the head. `base` is the number of the commit that it builds on."""
    path, data = manifest.path_of(new.number), new.dump()
    try:
        store.backend.create(path, data)
    except FileExistsError:
        return False
    # Vacuum deletes the oldest manifests first. So the number may have been free only because it was used and
    # deleted long ago.
    if base is not None and not store.commits.has(base) and _has_later(store, new.number):
        store.backend.delete(path)
        raise BusyError(
            "other writers went far ahead meanwhile, and this step may not be recorded; run it again"
        )
    store.commits.note_made(new.number)
    with suppress(OSError):  # the commit stands
        store.backend.replace(spare_of(path) or "", data)
    return True


def _has_later(store: Store, number: int) -> bool:
    store.commits.refresh()
    return store.manifest_numbers()[-1] > number


def _restore_spare(store: Store, head: Manifest) -> None:
    """Write the last manifest's spare, in case its writer was killed just after the commit."""
    spare = spare_of(path := manifest.path_of(head.number)) or ""
    if head.format > 1 and not store.commits.has_spare(head.number):
        store.backend.replace(spare, store.backend.read(path))


def _documents(catalog: Catalog) -> dict[str, object]:
    return {catalog.id: replace(catalog, sources=())} | {f"{catalog.id}/{s.id}": s for s in catalog.sources}


def _name(file: File) -> str:
    return file.path.rpartition("/")[2].removesuffix(".json")
