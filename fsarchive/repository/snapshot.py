"""The archive as one commit left it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain

from fsarchive import labels
from fsarchive.errors import AccessError, DamagedError
from fsarchive.repository.catalog import Catalog, Contents, Source, Table
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.manifest import Index, Manifest, document
from fsarchive.repository.owners import Owners
from fsarchive.repository.slices import SourceDocument, Stored, joined
from fsarchive.storage.files import PUBLIC, File


class Snapshot:
    left_out: tuple[Source, ...] = ()  # in a union, because the reader lacks their auths

    def __init__(self, store: FileStore, manifest: Manifest) -> None:
        self.store, self.manifest = store, manifest
        self._catalogs: dict[str, Catalog] = {}
        self._lost_sources: dict[str, DamagedError] = {}

    @cached_property
    def pages(self) -> list[Index]:
        return self.store.each(self._page, range(len(self.manifest.pages)))

    @cached_property
    def index(self) -> Index:
        return {key: name for page in self.pages for key, name in page.items()}

    @cached_property
    def compartments(self) -> dict[str, list[str]]:
        """Each with the keys of its sources. The unlabelled one comes first."""
        found: dict[str, list[str]] = {
            key: [] for key in sorted(self.index, key=PUBLIC.__ne__) if "/" not in key
        }
        for key in (key for key in self.index if "/" in key):
            found.setdefault(key.partition("/")[0], []).append(key)
        return found

    def catalog(self, compartment: str = PUBLIC) -> Catalog:
        if compartment not in self._catalogs:
            is_there = compartment in self.compartments
            self._catalogs[compartment] = self._load(compartment) if is_there else Catalog(compartment)
        return self._catalogs[compartment]

    def catalogs(self) -> list[Catalog]:
        return [self.catalog(compartment) for compartment in self.compartments]

    def readable_catalogs(self) -> tuple[list[Catalog], list[DamagedError]]:
        """A damaged catalog makes only its own label unreadable.

        In a shared archive, only the owner can read the labels.
        """
        found, damage = [], []
        for compartment in self.compartments:
            try:
                found.append(self.catalog(compartment))
            except (AccessError, DamagedError) as error:
                if compartment == PUBLIC:
                    raise
                damage += [error] if isinstance(error, DamagedError) else []
        return found, damage

    @property
    def lost_sources(self) -> dict[str, DamagedError]:
        """By their keys, those whose documents cannot be read. Their catalogs do not list them."""
        self.readable_catalogs()
        return self._lost_sources

    def require_all_sources(self) -> None:
        """Call before any step that would mistake a lost source's files for garbage."""
        for error in self.lost_sources.values():
            raise error

    def sources_of(self, compartment: str) -> tuple[Source, ...]:
        """Those that can be read, even if their catalog cannot."""

        def loaded(key: str) -> Source | None:
            try:
                return self._source(key, self.index[key])
            except DamagedError as error:
                self._lost_sources[key] = error
                return None

        sources = filter(None, self.store.each(loaded, self.compartments[compartment]))
        return tuple(sorted(sources, key=lambda source: (source.host, source.root)))

    def all_auths(self) -> labels.Auths:
        """Those that open every label that this process can read."""
        found = (catalog.label for catalog in self.readable_catalogs()[0] if catalog.label)
        return frozenset(auth for label in found for auth in labels.sufficient(label))

    def labelled(self, label: str) -> Catalog:
        """The label's catalog; an empty one if it has none yet."""
        found = (catalog for catalog in self.catalogs() if catalog.label == label)
        return next(found, Catalog(os.urandom(8).hex(), label)) if label else self.catalog()

    def sources(self) -> list[tuple[Catalog, Source]]:
        return self._sources

    def owner_of(self, host: str, path: str) -> tuple[Catalog, Source] | None:
        return self.owners.of(host, path)

    @cached_property
    def owners(self) -> Owners:
        return Owners(self.catalogs())

    @cached_property
    def _sources(self) -> list[tuple[Catalog, Source]]:
        return [(catalog, source) for catalog in self.catalogs() for source in catalog.sources]

    def files(self, seen: set[str] | None = None, *, lease: str = "") -> Iterator[File]:
        """Every file that this state needs, but for those that only a damaged document could name.

        Documents whose names are in `seen` are passed over with all that they name, and the others are added to it.
        With `lease`, so are the documents of other writers.
        """
        seen = set() if seen is None else seen

        def is_new(name: str) -> bool:
            was_seen = name in seen
            seen.add(name)
            return not was_seen and name.startswith(lease)

        for number, page in enumerate(self.manifest.pages):
            if not is_new(page):
                continue
            yield document(PUBLIC, page)
            with suppress(DamagedError):
                for key, name in self._page(number).items():
                    if is_new(name):
                        yield document(key, name)
                        with suppress(DamagedError):
                            if "/" in key:
                                yield from self._source_files(key, name, is_new)
                            else:
                                yield from self._catalog_files(self._catalog(key, name), seen)

    def slices_of(self, key: str) -> list[str]:
        """The names of a source's slices."""
        return list(chain(*self._stored(key, self.index[key]).slices.values()))

    def _source_files(self, key: str, name: str, is_new: Callable[[str], bool]) -> Iterator[File]:
        stored = self._stored(key, name)
        yield from stored.source.files()
        for table, names in stored.slices.items():
            for number, its_name in enumerate(names):
                if is_new(its_name):
                    yield document(key, its_name)
                    with suppress(DamagedError):
                        yield from self._slice(key, table, number, its_name).files()

    def _catalog_files(self, catalog: Catalog, seen: set[str]) -> Iterator[File]:
        yield from catalog.files()
        if catalog.contents and catalog.contents.path not in seen:
            seen.add(catalog.contents.path)
            yield from self.store.document(f"{catalog.id} contents", catalog.contents, Contents).files()

    def _load(self, compartment: str) -> Catalog:
        catalog = self._catalog(compartment, self.index.get(compartment, ""))
        return replace(catalog, sources=self.sources_of(compartment))

    def _page(self, number: int) -> Index:
        return self.store.document(f"{PUBLIC}/page {number}", self.manifest.pages[number], Index)

    def _catalog(self, key: str, name: str) -> Catalog:
        return self.store.document(key, name, Catalog)

    def _source(self, key: str, name: str) -> Source:
        source, sliced = self._stored(key, name)
        if not sliced:
            return source
        return source.with_tables(
            **{table: self._table(key, table, names) for table, names in sliced.items()}
        )

    def _stored(self, key: str, name: str) -> Stored:
        return self.store.document(key, name, SourceDocument).stored

    def _table(self, key: str, table: str, names: tuple[str, ...]) -> Table:
        return joined(self.store.each(lambda each: self._slice(key, table, *each), enumerate(names)))

    def _slice(self, key: str, table: str, number: int, name: str) -> Table:
        return self.store.document(f"{key} {table} {number}", name, Table)
