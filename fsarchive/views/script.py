"""The public SQL views, as one script that a stock DuckDB runs."""

import json
from collections.abc import Iterable

from fsarchive import schema, sql
from fsarchive.errors import ColdStorageError, SystemFailure
from fsarchive.repository import groups
from fsarchive.repository.settings import Settings
from fsarchive.storage.duck_errors import marked
from fsarchive.storage.files import File
from fsarchive.views import derived, moves, volumes
from fsarchive.views.directories import folder_totals
from fsarchive.views.run_log import pruned_periods
from fsarchive.views.state import State

# Columns of State.entries that are not for users, and those that only `versions` shows.
INTERNAL = "source, last_seen, used, sample_digest, sparse_digest, digest"
VERSION_ONLY = "valid_from, valid_to, ended"
ENTRY_COLUMNS = f"* exclude ({INTERNAL}, {VERSION_ONLY})"

FILE_RECORD = '{"path": "VARCHAR", "sha256": "VARCHAR", "footer": {"digest": "VARCHAR"}}'
_SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", tuple: "VARCHAR[]"}
SETTINGS = {name: _SQL_TYPES.get(type(default), "VARCHAR") for name, default in vars(Settings()).items()}
del SETTINGS["no_acls"]  # it is about listings, and no scan of a disk has it
SOURCES = (
    dict.fromkeys(("id", "host", "root", "visibility"), "VARCHAR")
    | {name: kind for name, kind in SETTINGS.items() if name != "derive"}
    | {"machine": "VARCHAR", "volume": "VARCHAR", "mount_points": "VARCHAR[]"}
    | {"last_scan": "VARCHAR", "scanned_at": "TIMESTAMPTZ", "compartment": "VARCHAR"}
    | {"fully_scanned_at": "TIMESTAMPTZ", "derive": SETTINGS["derive"]}  # last, so that no column moves
)


def script(state: State, tables: Iterable[str] = ()) -> str:
    """With the views of these derived tables. Their files are checked whole, so name only those that are needed."""
    contents = {catalog.id: state.store.contents(catalog) for catalog in state.catalogs if catalog.contents}
    pieces = (
        f"select {sql.literal(compartment)} as compartment, * from {state.read(stored.pieces, schema.PIECES)}"
        for compartment, stored in contents.items()
    )
    chunks = sql.union(pieces, {"compartment": "VARCHAR"} | schema.PIECES)
    packs = _packs(state, [pack for stored in contents.values() for pack in stored.packs])
    if state.user:
        chunks = f"(from {chunks} semi join {state.versions()} using (digest))"
        packs = f"(from {packs} semi join {chunks} using (pack, slot))"
    return filled(
        entries=state.entries(),
        versions=state.versions(),
        directories=folder_totals(state),
        moves=moves.rows(state),
        pruned=pruned_periods(state),
        sources=sources(state),
        scans=state.run_log(),
        errors=state.errors(),
        conf=conf(state),
        volumes=volumes.rows(state.scans(), volumes.mounts_of(state.sources)),
        tag_history=state.tag_history(state.at),
        pieces=chunks,
        packs=packs,
    ) + derived.views({name: derived.rows(state, name) for name in tables})


def _packs(state: State, packs: list[File]) -> str:
    """DuckDB opens the first to make the view. If that one is cold, the other views must still work."""
    if cold := state.store.cold(packs[:1]):
        message = marked(SystemFailure, str(ColdStorageError(cold.values())))
        return f"({groups.failing_row(schema.PACKS, message)})"
    return state.read(packs, schema.PACKS)


def rows_of(state: State, view: str) -> str:
    """The query of the view `entries`, `files` or `versions`."""
    if view == "versions":
        return f"select * exclude ({INTERNAL}) from {state.versions()}"
    entries = f"select {ENTRY_COLUMNS} from {state.entries()}"
    return f"{entries} where kind = 'file'" if view == "files" else entries


def check_files(state: State) -> str:
    """Statements with which a stock DuckDB checks the files that `script` names."""
    files = [
        file
        for s in state.sources
        for file in (*s.entries.current, *s.entries.history, *s.totals.current, *s.moves.history)
    ]
    if state.at is not None:
        files += (file for source in state.sources for file in source.totals.history)
    for catalog in state.catalogs:
        files += map(state.store.verify, (*catalog.scans, *catalog.errors, *catalog.tags))
        files += state.store.contents(catalog).pieces
    for table in derived.tables(state).values():
        files += (file for part in derived.held(state, *table.key) for file in part.files)
    records = [
        {"path": state.store.locate(file, portable=True), "sha256": file.sha256, "footer": file.footer}
        for file in groups.opened(files, state.columns.withheld)
    ]
    if not records:
        return ""
    listed = f"from_json({sql.literal(json.dumps(records, default=vars))}, '[{FILE_RECORD}]')"
    return checking(listed, str(records[0]["path"]))


def checking(files: str, any_file: str) -> str:
    """`files` is SQL for a list of FILE_RECORD. `any_file` is needed as DuckDB refuses an empty list."""
    digests = sql.render("tables/footer_digests", paths="getvariable('fsarchive_names')")
    script = sql.render("views/check_files", files=files, any_file=sql.literal(any_file), digests=digests)
    return script + "\n\n"


def filled(*variables: str, **rows: str) -> str:
    """The script, given SQL for the rows of each view, and statements that set the variables which they read."""
    names = {"internal": INTERNAL, "version_only": VERSION_ONLY}
    views = (sql.render(template, **rows, **names) for template in ("views/views", "views/accumulo"))
    return "\n\n".join((sql.render("storage/macros"), *variables, *views)) + "\n"


def sources(state: State) -> str:
    rows = (
        vars(source.settings)
        | {"id": source.id, "host": source.host, "root": source.root, "visibility": catalog.label}
        | {"machine": source.origin, "volume": source.volume, "mount_points": sorted(source.mounts)}
        | {"last_scan": source.head, "scanned_at": source.scanned_at, "compartment": catalog.id}
        | {"fully_scanned_at": source.fully_scanned_at}
        for catalog in state.catalogs
        for source in catalog.sources
    )
    return sql.rows(SOURCES, rows)


def conf(state: State) -> str:
    by_age = sorted(
        (row for catalog in state.catalogs for row in catalog.conf), key=lambda row: row["changed_at"]
    )
    latest = {(row["host"], row["key"], row["value"]): row for row in by_age}  # a union may have one twice
    return sql.rows(
        dict.fromkeys(("host", "key", "value"), "VARCHAR"), (r for r in latest.values() if not r["removed"])
    )
