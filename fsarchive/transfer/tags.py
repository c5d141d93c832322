"""Tags in a merge or an export. A log of taggings only grows, so merging two logs takes their union."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fsarchive import names
from fsarchive.query.places import Place
from fsarchive.repository.catalog import Catalog, Tagging
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.owners import Owners
from fsarchive.transfer.foreign import Foreign
from fsarchive.views import tag_log
from fsarchive.views.state import State


def merged(store: FileStore, catalogs: Mapping[str, Catalog], foreign: Foreign) -> Iterator[Catalog]:
    """Our catalogs, given by label, with their taggings. Each keeps its label, unless its path has one here."""
    mine = {label: set(tag_log.read(store, catalog)) for label, catalog in catalogs.items()}
    known, owners = set[Tagging]().union(*mine.values()), Owners(catalogs.values())
    marks = [mark for catalog in catalogs.values() for mark in catalog.forgotten]
    logs = defaultdict[str, set[Tagging]](set)

    def label_here(tagging: Tagging) -> str:
        owner = owners.of(tagging.host, tagging.path, tagging.made_at)
        return owner[0].label if owner else ""

    for label, log in mine.items():
        for tagging in log:  # one of their sources may bring a label for it
            logs[label or label_here(tagging)].add(tagging)
    for catalog in foreign.head.catalogs():
        for tagging in foreign.taggings(catalog):
            if tagging not in known and not any(mark.covers(tagging) for mark in marks):
                logs[label_here(tagging) or catalog.label].add(tagging)
    for label, catalog in catalogs.items():
        yield catalog if logs[label] == mine[label] else catalog.with_only_tags(logs[label])


def exported(state: State, label: str, place: Place) -> list[Tagging]:
    """The taggings with a label that lie in a place, or above it."""
    catalogs = tuple(catalog for catalog in state.catalogs if catalog.label == label)
    return [
        tagging
        for tagging in tag_log.fetched(state.store, replace(state, catalogs=catalogs).taggings())
        if place.host in (None, tagging.host) and names.overlap(tagging.path, place.path)
    ]
