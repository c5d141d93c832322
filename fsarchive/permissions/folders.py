"""What all users' views of one commit are built from: the few folders that admit other people than their
parents do, and those that have ended.
"""

from __future__ import annotations

import os
import weakref
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from threading import Lock

from fsarchive import names, schema, sql
from fsarchive.permissions import accounts
from fsarchive.posix.scratch import scratch
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.tables.spans import EVERYTHING
from fsarchive.times import EARLIEST
from fsarchive.views.folder_ends import changed_folders, folder_ends, history_of
from fsarchive.views.state import State

_NOTED = dict.fromkeys(("host", "source", "path"), "VARCHAR") | {"since": "BIGINT", "is_whole": "BOOLEAN"}
_NOTED |= {column: schema.OBSERVED[column] for column in ("mode", "uid", "gid", "acl", "has_acl")}


class Folders:
    def __init__(self, everything: State) -> None:
        self._state, self._lock = everything, Lock()
        versions = everything.stored(EVERYTHING, ever=True)
        query = sql.render(
            "permissions/guarded",
            versions=versions,
            noted=noted(everything),
            sources=everything.source_rows(),
            evidence=accounts.evidence(everything),
            is_known=accounts.is_known(everything),
        )
        with everything.store.database.cursor() as cursor:
            self.guarded = cursor.sql(query).to_arrow_table()
            with duck.named(cursor, self.guarded) as guarded:
                counted = cursor.execute(
                    sql.render("permissions/rows_before", versions=versions, guarded=guarded)
                )
                self.rows_before: dict[str, int] = dict(counted.fetchall())
        self.unreached = _unreached(everything)
        self.refreshed = _refreshed(everything)

    def former(self, state: State) -> str:
        """The rows of former.sql. They name hidden folders, so a script gets a query of its own sources."""
        if state.portable:
            return f"({_former(state)})"
        with self._lock:
            return self._saved_former

    @cached_property
    def _saved_former(self) -> str:
        """In a private file, which any connection can read. Only a question about the past needs it."""
        name, query = f"former-{os.urandom(6).hex()}.parquet", _former(self._state)
        weakref.finalize(self, Path.unlink, scratch() / name, missing_ok=True)
        with self._state.store.database.cursor() as cursor:
            cursor.sql(query).to_parquet(f"{duck.plain_path(scratch())}/{name}", row_group_size=16_384)
        return duck.read_parquet(scratch(), [name], {})


def noted(state: State) -> str:
    """The permissions that the sources have noted for the folders above what they scanned."""
    return sql.rows(
        _NOTED,
        (
            {"host": s.host, "source": s.id} | vars(each)
            for s in state.sources
            for each in s.above_with_wholes
        ),
    )


def _former(state: State) -> str:
    return sql.render(
        "permissions/former",
        history=history_of(state).stored(EVERYTHING, ever=True),
        folders=changed_folders(state),
        evidence=accounts.evidence(state),
        ends=folder_ends(state, "folders"),
        earliest=EARLIEST,
    )


def existing_paths(state: State, paths: set[str]) -> set[tuple[str, str]]:
    """Each with its host."""
    if not paths:
        return set()
    return set(state.fetch(f"select host, path_of(parent, name) from {state.stored(spans.among(paths))}"))


def _refreshed(state: State) -> dict[str, list[str]]:
    """By source, the folders that a scan has refreshed, and that exist now."""
    logged = state.fetch(f"select distinct source, host, path from {state.scans()} where path <> root")
    existing = existing_paths(state, {path for *_, path in logged})
    found = defaultdict[str, list[str]](list)
    for source, host, path in sorted(logged):
        if (host, path) in existing:
            found[source].append(path)
    return found


def _unreached(state: State) -> set[str]:
    """The sources whose way from `/` is not known.

    Those are the disks that 0.2.0 scanned; and the listings and deleted roots that lie in a folder which the
    source around them lacks.
    """
    roots = {(source.host, source.root) for source in state.sources}
    parents = {
        source.id: (source.host, names.split(source.root)[0])
        for source in state.sources
        if (source.is_imported or not source.entries.current)
        and any((source.host, path) in roots for path in names.ancestors(source.root))
    }
    existing = existing_paths(state, {path for _, path in parents.values()})
    return {source for source, parent in parents.items() if parent not in existing} | {
        source.id for source in state.sources if source.is_disk and source.root != "/" and not source.above
    }
