"""Bytes that a run stored before it was cut short. They wait for its next try, but must not get around a label."""

from collections.abc import Iterable

from fsarchive.contents.unneeded import without_unneeded
from fsarchive.errors import ConfirmationError, option
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.writing import vacuum
from fsarchive.writing.claims import claim
from fsarchive.writing.writer import writing


def under_other_labels(catalogs: Iterable[Catalog], host: str, path: str, label: str) -> list[Catalog]:
    return [catalog for catalog in catalogs if catalog.label != label and catalog.unfinished_at(host, path)]


def drop_under_other_labels(store: Store, host: str, path: str, label: str, memory: int) -> None:
    """For a folder that has no source yet. One that has takes its bytes along when its label changes."""

    def holding(head: Snapshot) -> list[Catalog]:
        return [] if head.owner_of(host, path) else under_other_labels(head.catalogs(), host, path, label)

    if not holding(store.head()):
        return
    with claim(store, None):
        with writing(store) as writer, duck.connect(memory_limit=memory) as db:
            head, tables = store.head(), Tables(writer, db)
            writer.commit_on(head, [without_unneeded(tables, c) for c in holding(head)], purge=True)
        vacuum.purge(store)


def refuse_losing_label(head: Snapshot, host: str, path: str) -> None:
    """For a scan that names no label. A source remembers its label only once its first scan has ended."""
    for catalog in under_other_labels(head.catalogs(), host, path, ""):
        for folder in catalog.unfinished_at(host, path):
            if not head.owner_of(host, folder):
                raise ConfirmationError(
                    f"an unfinished scan of {host}:{folder} was labelled '{catalog.label}', and this one would be "
                    f"open to all. Finish that scan with {option('vis', catalog.label)}; or to go on, add {option('yes', True)}"
                )
