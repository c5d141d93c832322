"""Putting things into an archive."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, overload

from fsarchive import names
from fsarchive.api.base import Base
from fsarchive.api.common import (
    LimitUpload,
    Quiet,
    Scheduler,
    StorageOptions,
)
from fsarchive.options import ChangesTo, Help, takes_groups, takes_options
from fsarchive.output.result import Result
from fsarchive.query import listing
from fsarchive.query.places import Typed
from fsarchive.repository.settings import Settings, table_names
from fsarchive.scan.options import Changes, Options, Told, with_implied
from fsarchive.scan.outcome import Scan
from fsarchive.storage.uplink import UPLINK

if TYPE_CHECKING:
    from fsarchive.scan.config import Edit

Places = list[Any] | tuple[Typed, ...]
Vis = Annotated[str | None, Help("Label the source and its history; '' removes a label.", "EXPR")]


class Scanning(Base):
    @overload
    def ingest(self, place: Typed, **options: Any) -> Scan: ...
    @overload
    def ingest(self, place: Places | None = None, **options: Any) -> list[Scan]: ...
    @takes_groups
    def ingest(
        self,
        place: Typed | Places | None = None,
        *,
        changes: Annotated[Changes, ChangesTo(Settings)],
        changed: Annotated[
            Typed | IO[Any] | Iterable[Typed] | None,
            Help(
                "Look only at the paths in this file, one a line or ended by NULs; - is standard input.",
                "FILE",
            ),
        ] = None,
        vis: Vis = None,
        host: Annotated[
            str | None,
            Help(
                "The host to record under, such as a name for a portable disk; by default this machine's name.",
                "NAME",
            ),
        ] = None,
        storage_options: StorageOptions = None,
        scheduler: Scheduler = None,
        executor: Any = None,
        run: Options,
        limit_upload: LimitUpload = None,
        yes: Annotated[
            bool,
            Help(
                "Accept an empty root, another disk, a lower level, a lost label, or showing a group more.",
                short="-y",
            ),
        ] = False,
        quiet: Quiet = False,
    ) -> Scan | list[Scan]:
        """Scan a folder or a URL. Settings left at None stay as its source remembers them.

        With a list of folders, or with none for those that `config` lists, it returns a Scan for each,
        and one that fails does not stop the rest. `changed` may also be a list of paths.
        """
        from fsarchive.derive import after_scan
        from fsarchive.scan import change_list, cluster, ingest

        chosen = replace(
            run,
            changes=with_implied(changes),
            changed=None if changed is None else change_list.read(changed),
            host=host,
            label=None if vis is None else names.typed(vis),
            yes=yes,
            progress=not quiet,
            storage_options=storage_options or {},
        )
        store = self._for_writing()
        after_scan.check_names(changes.get("derive", ()))
        with (
            UPLINK.used(limit_upload, progress=not quiet),
            cluster.connected(scheduler, executor, run.workers) as others,
        ):
            chosen = replace(chosen, cluster=others)
            if isinstance(place, str | bytes | os.PathLike):
                return after_scan.with_derived(store, ingest.ingest(store, place, chosen), [place], chosen)
            # Every folder is scanned first, as deriving can take much longer.
            scans = ingest.ingest_all(store, place, chosen)
            return [after_scan.with_derived(store, scan, place, chosen) for scan in scans]

    @takes_groups
    def import_(
        self,
        file: Annotated[
            object, Help("A table, an inventory or another listing; a URL; or - for standard input.")
        ],
        *,
        host: Annotated[
            str | None, Help("The host to record under; by default this machine's name.", "NAME")
        ] = None,
        vis: Vis = None,
        told: Told,
        no_acls: Annotated[
            bool | None,
            Help("The listed files have no ACLs, so their modes decide who sees them. It is remembered."),
        ] = None,
        storage_options: StorageOptions = None,
        yes: Annotated[
            bool,
            Help(
                "Accept doubtful deletions, a listing older than the last, or showing a group more.",
                short="-y",
            ),
        ] = False,
        quiet: Quiet = False,
    ) -> Scan:
        """Record another tool's listing as a scan.

        `file` may also be a DataFrame, an Arrow stream or a DuckDB relation. `map` is a dict, such as `{"size": "Bytes"}`.
        """
        from fsarchive.scan.importing import import_listing

        options = Options(
            {} if no_acls is None else {"no_acls": no_acls},
            host=host,
            label=vis,
            yes=yes,
            progress=not quiet,
            storage_options=storage_options or {},
        )
        with UPLINK.used(None, progress=not quiet):
            return import_listing(self._for_writing(), file, told, options)

    @takes_options
    def config(
        self,
        action: Annotated[Literal["add", "remove", "list"], Help("What to do.")] = "list",
        key: Annotated[
            Typed | None, Help("A folder to scan, or a key such as exclude or content.", "FOLDER|KEY")
        ] = None,
        value: Annotated[object, Help("The key's value.")] = None,
        *,
        host: Annotated[
            str | None, Help("The host to configure; by default this machine's name.", "NAME")
        ] = None,
    ) -> Result:
        """`config("add", folder)`, `config("add", key, value)`, the same with "remove", or `config("list")`."""
        from fsarchive.scan import config

        if edit := checked_edit(action, key, value, host):
            config.apply(self._for_writing(), edit)
        return listing.configuration(self._state(), host)


def checked_edit(
    action: str = "list", key: Typed | None = None, value: object = None, host: str | None = None
) -> "Edit | None":
    """What the arguments of `config` ask for."""
    from fsarchive.scan import config

    edit = config.edit_of(action, key, value, host)
    if edit and edit.key == "derive" and not edit.removes:
        from fsarchive.derive import after_scan

        after_scan.check_names(table_names(str(value)))
    return edit
