"""Putting things into an archive."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from fsarchive import names, units
from fsarchive.api.base import Base
from fsarchive.output.result import Result
from fsarchive.query import listing
from fsarchive.query.places import Typed
from fsarchive.times import Moment

if TYPE_CHECKING:
    from fsarchive.scan.outcome import Scan

Places = list[Any] | tuple[Typed, ...]


class Scanning(Base):
    @overload
    def ingest(self, place: Typed, **options: Any) -> Scan: ...
    @overload
    def ingest(self, place: Places | None = None, **options: Any) -> list[Scan]: ...
    def ingest(  # type: ignore[misc]
        self,
        place: Typed | Places | None = None,
        *,
        content: str | None = None,
        chunk_size: int | str | None = None,
        vis: str | None = None,
        host: str | None = None,
        exclude: str | Iterable[str] | None = None,
        one_file_system: bool | None = None,
        xattrs: bool | None = None,
        ignore_inodes: bool | None = None,
        snapshots: bool | None = None,
        recall: bool | None = None,
        max_depth: int | None = None,
        only: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
        executor: Any = None,
        workers: int | None = None,
        memory_limit: int | str | None = None,
        temp_dir: str | os.PathLike[str] | None = None,
        restart: bool = False,
        redate: bool = False,
        yes: bool = False,
        quiet: bool = False,
    ) -> Scan | list[Scan]:
        """Scan a folder or a URL. Settings left at None stay as its source remembers them.

        With a list of folders, or with none for those that `config` lists, it returns a Scan for each,
        and one that fails does not stop the rest.
        """
        from fsarchive.scan import cluster, ingest, options

        switches = {
            "xattrs": xattrs,
            "ignore_inodes": ignore_inodes,
            "snapshots": snapshots,
            "recall": recall,
        }
        chosen = options.Options(
            options.setting_changes(
                content, chunk_size, exclude, max_depth, only, one_file_system=one_file_system, **switches
            ),
            host=host,
            label=None if vis is None else names.typed(vis),
            yes=yes,
            restart=restart,
            redate=redate,
            progress=not quiet,
            workers=workers,
            memory_limit=None if memory_limit is None else units.parse_size(memory_limit),
            temp_dir=None if temp_dir is None else Path(temp_dir).expanduser().absolute(),
            storage_options=storage_options or {},
        )
        with cluster.connected(scheduler, executor, workers) as others:
            chosen = replace(chosen, cluster=others)
            if isinstance(place, str | bytes | os.PathLike):
                return ingest.ingest(self._for_writing(), place, chosen)
            return ingest.ingest_all(self._for_writing(), place, chosen)

    def import_(
        self,
        file: object,
        *,
        host: str | None = None,
        root: Typed | None = None,
        format: str | None = None,
        map: Mapping[str, str] | None = None,
        dated: Moment | None = None,
        timezone: str | None = None,
        no_acls: bool | None = None,
        storage_options: Mapping[str, Any] | None = None,
        vis: str | None = None,
        yes: bool = False,
        quiet: bool = False,
    ) -> Scan:
        """Record another tool's listing as a scan.

        `file` is a path, a URL, "-" for standard input, a DataFrame, an Arrow stream or a DuckDB relation.
        `map` gives the header for each column that a table names otherwise, as in `{"size": "Bytes"}`.
        `no_acls` says that the listed files have no ACLs, so that their modes decide who sees them. It is remembered.
        """
        from fsarchive.scan.importing import Told, import_listing
        from fsarchive.scan.options import Options, setting_changes

        options = Options(
            setting_changes(no_acls=no_acls),
            host=host,
            label=vis,
            yes=yes,
            progress=not quiet,
            storage_options=storage_options or {},
        )
        return import_listing(
            self._for_writing(), file, Told(root, format, map or {}, dated, timezone), options
        )

    def config(
        self, action: str = "list", key: Typed | None = None, value: object = None, *, host: str | None = None
    ) -> Result:
        """`config("add", folder)`, `config("add", key, value)`, the same with "remove", or `config("list")`."""
        from fsarchive.scan import config

        config.edit(self._store if action == "list" else self._for_writing(), action, key, value, host)
        return listing.configuration(self._state(), host)
