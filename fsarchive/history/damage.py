"""A source with damaged entries cannot be compared with a listing. It must be repaired, or started afresh."""

from collections.abc import Callable
from dataclasses import replace

from fsarchive import names, sql, times
from fsarchive.errors import DamagedError
from fsarchive.history import scan_log
from fsarchive.repository import registry
from fsarchive.repository.catalog import Source
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage import duck
from fsarchive.storage.files import File
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.views.unfiltered import unfiltered
from fsarchive.writing import aside
from fsarchive.writing.writer import Writer


def lost_places(head: Snapshot) -> dict[str, tuple[str, str]]:
    """By its key, the host and root of each source whose document is lost, as far as the run logs tell."""
    if not head.lost_sources:
        return {}
    state = unfiltered(head.store, tuple(head.readable_catalogs()[0]))
    found = {
        source: (host, root)
        for source, host, root in state.fetch(f"select distinct source, host, root from {state.run_log()}")
    }
    return {key: found[source] for key in head.lost_sources if (source := key.partition("/")[2]) in found}


def refuse_lost(head: Snapshot, host: str, path: str) -> None:
    """A scan would record a lost source's paths a second time, and without its label."""
    places = lost_places(head)
    for key, error in head.lost_sources.items():
        its_host, root = places.get(key, (host, path))
        if its_host == host and names.overlap(root, path):
            raise error


def refuse_damaged(store: FileStore, source: Source, is_needed: Callable[[File], bool]) -> None:
    """Reads the current parts that a scan needs."""
    needed = (file for part in filter(is_needed, source.entries.current) for file in (part, *part.secured))
    if bad := next((file for file in needed if not store.is_intact(file)), None):
        raise DamagedError(
            f"the record of {source.host}:{source.root} is damaged in {store.path / bad.path}. Take that file from a copy "
            "with `fsarchive check --repair --from COPY`; or give up the source's history, by scanning its root "
            "with `fsarchive ingest --restart --yes`"
        )


def check(writer: Writer, host: str, path: str, *, restart: bool) -> bool:
    """With `restart`, a damaged source loses its record, but keeps its settings and its label.

    Returns whether that happened.
    """
    base = writer.store.head()
    if not (owner := base.owner_of(host, path)):
        return False
    catalog, source = owner
    if not (restart and source.root == path):
        refuse_damaged(writer.store, source, spans.subtree(path).overlaps)
        return False
    if all(map(writer.store.is_intact, source.entries.files(indexes=False))):
        return False
    with duck.connect() as db:
        tables, its = Tables(writer, db), f"source = {sql.literal(source.id)}"
        scans = tables.read(catalog.scans, registry.SCANS)
        pruned = f"(select * replace (if({its} and status in {sql.RETAINED}, 'pruned', status) as status) from {scans})"
        empty = replace(source, tables={}, pruned=((times.EARLIEST, source.scanned_at + 1),))
        writer.commit_on(base, [scan_log.rewritten(tables, catalog, scans=pruned).with_sources(empty)])
    aside.take(writer.store, source.files())
    return True
