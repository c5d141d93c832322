"""`views.sql`: the views for a stock DuckDB. It finds the newest commit itself, so commits do not rewrite it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from fsarchive import schema, sql
from fsarchive.errors import DamagedError
from fsarchive.repository import groups
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.repository.snapshot import Snapshot
from fsarchive.schema import Columns
from fsarchive.storage.backend import Backend
from fsarchive.tables.index.summary_columns import SAME_FILE
from fsarchive.version import FORMAT_VERSION
from fsarchive.views import (
    checked,
    content_keys,
    derived,
    limits,
    member_rows,
    moves,
    script,
    tag_log,
    volumes,
)
from fsarchive.views.directories import possible_links
from fsarchive.views.source_rows import USED

PATH = "views.sql"
# DuckDB refuses an empty list of files. This one has no rows, and gives null for columns that older files lack.
_EMPTY = "public/empty.parquet"
_EVERY_FILE = (
    "getvariable('fsarchive_logs') || flatten([list_concat(s.tables.entries.current, s.tables.entries.history, "
    "s.tables.totals.current, s.tables.moves.history) for s in getvariable('fsarchive_sources')])"
)
_STORED = schema.ENTRY_HISTORY | schema.TOTAL_HISTORY


def write(snapshot: Snapshot) -> None:
    """An archive of an older format keeps its own script until it is upgraded."""
    backend = snapshot.store.backend
    if snapshot.manifest.format == FORMAT_VERSION:
        body = _script(snapshot)
        header = f"-- fsarchive views, SHA-256 of the rest {hashlib.sha256(body).hexdigest()}\n"
        for path, data in ((_EMPTY, _empty_file()), (PATH, header.encode() + body)):
            if _read(backend, path) != data:
                backend.replace(path, data)


def may_differ(before: Snapshot, after: Snapshot) -> bool:
    def inputs(snapshot: Snapshot) -> tuple[object, ...]:
        manifest = snapshot.manifest
        return manifest.groups, manifest.format, manifest.column_count, _tables(snapshot)

    return inputs(before) != inputs(after)


def _tables(snapshot: Snapshot) -> list[DeclaredTable]:
    """What the script needs of the unlabelled derived tables. If their catalog is lost, it fails before it comes to them."""
    with suppress(DamagedError):
        tables = derived.counting([snapshot.catalog()]).values()
        return [
            DeclaredTable(t.name, "", columns=t.columns, is_fixed=t.is_fixed, inside=t.inside) for t in tables
        ]
    return []


def damaged(snapshot: Snapshot) -> Iterator[str]:
    """A script that another release wrote is not damaged. The first commit may have been killed before it wrote one."""
    backend = snapshot.store.backend
    header, _, body = _read(backend, PATH).partition(b"\n")
    if snapshot.manifest.number and not header.endswith(hashlib.sha256(body).hexdigest().encode()):
        yield PATH
    if _EMPTY.encode() in body and _read(backend, _EMPTY) != _empty_file():
        yield _EMPTY


def _read(backend: Backend, path: str) -> bytes:
    with suppress(FileNotFoundError, DamagedError):
        return backend.read(path)
    return b""


def _script(snapshot: Snapshot) -> bytes:
    closed = groups.refusals(snapshot.manifest.groups, _STORED)

    def read(variable: str, columns: Columns) -> str:
        values = ", ".join(
            f"{closed[name] if name in closed and 'parent' in columns else name} as {name}"
            for name in columns
        )
        files = f"read_parquet(getvariable('fsarchive_{variable}'), hive_partitioning = false, union_by_name = true)"
        return f"(select {values}, file_index + 1 as file from (from {sql.rows(columns)} union all by name select *, file_index from {files}))"

    def of_sources(table: str, part: str, columns: Columns) -> str:
        rows = read(f"{table}_{part}", columns)
        return sql.render("views/published_rows", rows=rows, owners=f"fsarchive_{table}_{part}_owners")

    parts = {
        "entries_current": of_sources("entries", "current", schema.ENTRIES),
        "entries_history": of_sources("entries", "history", schema.ENTRY_HISTORY),
        "totals_current": of_sources("totals", "current", schema.TOTALS),
        "moves_history": of_sources("moves", "history", schema.MOVES),
    }
    lists = (
        sql.render("views/published_files", name=name, part=name.replace("_", "."), empty=sql.literal(_EMPTY))
        for name in parts
    )
    header = sql.render(
        "views/published",
        lists="\n".join(lists),
        file=script.FILE_RECORD,
        checking=script.checking(_EVERY_FILE, _EMPTY),
        empty=sql.literal(_EMPTY),
        scans=sql.literal(sql.structure(schema.SCANS)),
        settings=sql.literal(sql.structure(script.SETTINGS)),
    )
    logs = {name: f"(select * exclude (file) from {read(name, columns)})" for name, columns in _LOGS.items()}
    covered = checked.last_covered(
        "make_timestamptz(owned_by.fully_scanned_at)", "source", "getvariable('fsarchive_refreshes')"
    )
    current = sql.render(
        "views/published_current",
        rows=parts["entries_current"],
        used=USED,
        last_covered=checked.of_version(covered),
    )
    history = f"select *, last_seen as checked_at, {USED} from ({parts['entries_history']})"
    entries = f"({sql.render('views/entries', stored=f'({current})', also='')})"
    sources = "(select unnest(getvariable('fsarchive_sources'), max_depth := 2))"
    gaps = limits.uncounted(
        f"({sql.render('views/published_limits', sources=sources)})",
        f"({parts['totals_current']})",
        f"({sql.render('views/open_errors', errors=logs['errors'], scans=logs['scans'])})",
    )
    totals = limits.counted_in(
        f"({parts['totals_current']})", "(select unnest(getvariable('fsarchive_gaps'), max_depth := 2))"
    )
    joined = sql.render(
        "views/junctions",
        same_file=SAME_FILE,
        own=f"(select * exclude (owned_by) from {totals})",
        roots=f"(select * exclude (owned_by) from {totals} where path_of(parent, name) = owned_by.root)",
        recorded=totals,
        links=possible_links(f"(from {entries} where getvariable('fsarchive_has_links'))"),
        in_span="true",
    )
    body = script.filled(
        f"set variable fsarchive_refreshes = ({checked.refreshes(logs['scans'])});",
        f"set variable fsarchive_gaps = (select list(gap) from {gaps} gap);",
        entries=entries,
        versions=f"({sql.render('views/entries', stored=f'({current} union all by name {history})', also='')})",
        directories=f"({sql.render('views/directories', totals=f'({joined})')})",
        moves=moves.joined(f"({parts['moves_history']})"),
        pruned=f"(select id as source, make_timestamptz(p[1]) as since, make_timestamptz(p[2]) as until from (select id, unnest(pruned) as p from {sources}))",
        sources=f"({sql.render('views/published_sources', sources=sources, columns=sql.listed(map(sql.identifier, script.SOURCES)))})",
        scans=f"(from {logs['scans']} union all by name from fsarchive_running)",
        errors=f"(select s.host, e.* from {logs['errors']} e join {sources} s on e.source = s.id)",
        conf="(select host, key, value from (select unnest(getvariable('fsarchive_conf'), max_depth := 2)) where not removed)",
        volumes=volumes.rows(
            logs["scans"],
            f"(select id as source, unnest(map_keys(mounts)) as mount_point, unnest(map_values(mounts)) as volume from {sources})",
        ),
        tag_history=tag_log.history(logs["tags"], sources),
        pieces=f"(select 'public' as compartment, * from {logs['pieces']})",
        packs=logs["packs"],
    )
    return f"-- In this folder, run: duckdb -init views.sql\n\n{header}\n\n{body}{_derived(snapshot, current)}".encode()


def _derived(snapshot: Snapshot, current: str) -> str:
    """SQL cannot make views by itself, so the script names these tables. It finds their files as it does all others."""
    secured = {column for group in snapshot.manifest.groups.values() for column in group.columns}
    masks, rows = content_keys.nulls_for(secured), content_keys.with_all_rights(f"({current})")
    ignoring = "[s.id for s in getvariable('fsarchive_sources') if s.settings.ignore_inodes]"
    shared = {"file": script.FILE_RECORD, "empty": sql.literal(_EMPTY)}
    closed = groups.refusals(snapshot.manifest.groups, _STORED)
    tables, variables, views = _tables(snapshot), "", {}
    members = next((number for number, table in enumerate(tables) if member_rows.is_table(table)), None)

    def stored(number: int) -> str:
        files = f"read_parquet(getvariable('fsarchive_table_{number}'), hive_partitioning = false, union_by_name = true)"
        selects = [f"select '' as visibility, * from {files}"]
        if number == members:
            return member_rows.flat(derived.with_fields(selects, tuple(schema.MEMBERS)))
        return derived.with_fields(selects, tables[number].columns)

    def keyed(where: Callable[[str], str], number: int) -> str:
        return content_keys.keyed(rows, ignoring, masks, where(stored(number)))

    for number, table in enumerate(tables):
        listing = sql.render("views/published_table", name=sql.literal(table.name), number=number, **shared)
        variables += f"\n{listing}\n"
        files, damaged = (
            keyed(content_keys.may_be_among, number),
            f"getvariable('fsarchive_damaged_{number}')",
        )
        if table.inside and members is not None:
            inner = member_rows.of(keyed(member_rows.may_be_opened, members), stored(members), closed)
            files = f"(from {files} union all by name from {member_rows.as_files(inner)})"
            damaged = f"coalesce({damaged}, getvariable('fsarchive_damaged_{members}'))"
        if number == members:
            shown = member_rows.shown(keyed(member_rows.may_be_opened, number), stored(number), closed)
        else:
            shown = derived.shown(derived.joined(files, stored(number)), derived.Derived.of(table.columns))
        failure = f"error({damaged} || ' is lost or does not match its checksum; run fsarchive check')"
        views[table.name] = (
            f"(from {shown} union all by name select '' as host where if({damaged} is null, false, {failure}))"
        )
    return variables + derived.views(views)


_LOGS = {
    "scans": schema.SCANS,
    "errors": schema.ERRORS,
    "tags": schema.TAGS,
    "pieces": schema.PIECES,
    "packs": schema.PACKS,
}


def _empty_file() -> bytes:
    return Path(__file__).with_name("empty.parquet").read_bytes()
