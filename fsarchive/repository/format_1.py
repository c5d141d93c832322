"""Archives of format 1, which have one catalog for each compartment, with its sources inside.

They are read as they are. The first commit writes today's documents beside the same Parquet files.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import msgspec

from fsarchive.errors import DamagedError
from fsarchive.repository.catalog import Catalog, Json
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.format_2 import scan_times
from fsarchive.repository.manifest import Manifest
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage.files import PUBLIC, File

_WIDTHS = {"entries": (35, 37), "totals": (10, 11), "scans": (20,), "errors": (6,)}  # numbers of columns
_VIEWS_HEADER = re.compile(rb"-- fsarchive views of commit (\d+),")


class Format1Snapshot(Snapshot):
    """Its index is empty, so the next commit writes every catalog and source as new."""

    def __init__(self, store: FileStore, body: Json) -> None:
        super().__init__(store, msgspec.convert(body, Manifest))
        self._files = msgspec.convert(body["compartments"], dict[str, File])

    @cached_property
    def compartments(self) -> dict[str, list[str]]:
        return {compartment: [] for compartment in sorted(self._files, key=PUBLIC.__ne__)}

    def files(self, seen: set[str] | None = None, *, lease: str = "") -> Iterator[File]:
        seen = set() if seen is None else seen
        for compartment, file in self._files.items():
            if file.path not in seen:
                seen.add(file.path)
                yield file
                with suppress(DamagedError):
                    catalog = self.catalog(compartment)
                    yield from (file for source in catalog.sources for file in source.files())
                    yield from self._catalog_files(catalog, seen)
                    yield from self._name_indexes(compartment)

    def _name_indexes(self, compartment: str) -> Iterator[File]:
        """They are no longer read, but belong to the archive until it is upgraded."""
        sources = self.store.document(f"{compartment} of format 1", self._files[compartment], Json)["sources"]
        parts = (part for source in sources for part in source["entries"]["current"])
        return (msgspec.convert(part["index"], File) for part in parts if part["index"])

    def _load(self, compartment: str) -> Catalog:
        file = self._files[compartment]
        data = self.store.document(f"{compartment} of format 1", file, Json)
        try:
            logs = {log: _with_width(data[log], *_WIDTHS[log]) for log in ("scans", "errors")}
            return msgspec.convert(data | logs | {"sources": list(map(_source, data["sources"]))}, Catalog)
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            raise self.store.invalid(file, error) from error


def last_commit(store: FileStore) -> int:
    """Format 1 keeps no spare manifests, but its views.sql names the commit that it was written for."""
    with suppress(FileNotFoundError):
        if header := _VIEWS_HEADER.match(store.backend.read("views.sql", 0, 64)):
            return int(header[1])
    return 0


def _source(data: Json) -> Json:
    def table(name: str) -> Json:
        widths = dict(zip(("current", "history"), _WIDTHS[name], strict=True))
        return {part: _with_width(data[name][part], width) for part, width in widths.items()}

    data = data | scan_times(data["root"], data["checked"])
    return data | {"origin": data["machine"], "tables": {name: table(name) for name in ("entries", "totals")}}


def _with_width(files: list[Json], width: int) -> list[Json]:
    return [file | {"width": width} for file in files]
