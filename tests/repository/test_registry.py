"""A table or a column is added in one place."""

from collections import Counter
from dataclasses import replace

import duckdb
import pytest

import fsarchive
from fsarchive import schema, sql
from fsarchive.repository import registry
from fsarchive.repository.registry import Layout, SourceTable
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.tables.versioned import Versioned
from fsarchive.writing.writer import writing
from tests.archives import Machine, holds, rows
from tests.soak import long
from tests.support import column

NOTES = schema.KEY | {"note": "VARCHAR", "valid_from": "TIMESTAMPTZ"}
HISTORY = NOTES | {"valid_to": "TIMESTAMPTZ"}


def notes(arc):
    store = Store(arc.path)
    tables = [source.table("notes") for _, source in store.head().sources()]
    parts = [store.read(t.current, NOTES) for t in tables] + [store.read(t.history, HISTORY) for t in tables]
    return sorted(
        note for part in parts for (note,) in store.engine.sql(f"select note from {part}").fetchall()
    )


def test_a_new_table_goes_through_all_upkeep(arc, tmp_path, monkeypatch):
    layouts = Layout(NOTES, ("parent", "name")), Layout(HISTORY, ("parent", "name"), ("valid_from",))
    monkeypatch.setitem(registry.SOURCE_TABLES, "notes", SourceTable("notes", *layouts, ("notes", "notes")))
    machine = Machine("nas")
    times = [machine.scan(arc) and machine.now for _ in range(3)]
    with writing(Store(arc.path)) as writer, duck.connect() as db:
        [(catalog, source)] = (base := writer.store.head()).sources()
        now = sql.rows(
            NOTES,
            (
                {"parent": f"/r/{f}", "name": "keep", "note": f"note on {f}", "valid_from": times[2]}
                for f in "ab"
            ),
        )
        past = sql.rows(
            HISTORY,
            [
                {
                    "parent": "/r/b",
                    "name": "keep",
                    "note": "old note",
                    "valid_from": times[1],
                    "valid_to": times[2],
                }
            ],
        )
        table = Versioned(Tables(writer, db), catalog.folder(source), "notes").update(
            source.table("notes"), f"(from {now} union all by name from {past})"
        )
        writer.commit_on(base, [catalog.with_sources(source.with_tables(notes=table))])
    every = ["note on a", "note on b", "old note"]
    merged = fsarchive.open(tmp_path / "merged.fsa", create=True)
    merged.merge(arc)
    assert notes(merged) == every
    assert notes(fsarchive.open(arc.export(tmp_path / "part.fsa", under="/r/a"))) == ["note on a"]
    machine.scan(arc, folder="/a", vis="hr")
    arc.compact(min_count_to_join=1)
    assert (notes(arc), holds(arc.path / "public", "note on a"), len(arc.check())) == (every, [], 0)
    arc.prune(keep_last=1, yes=True)
    assert notes(arc) == every[:2]
    arc.forget("/r/b", yes=True)
    assert notes(arc) == ["note on a"]

    monkeypatch.delitem(registry.SOURCE_TABLES, "notes")  # as an older release
    assert arc.stat("/r") and not arc.check()
    with pytest.raises(fsarchive.FormatError, match="newer release"):
        machine.scan(arc)


@pytest.mark.parametrize("table", ["entries", "scans"])
def test_a_column_that_older_files_lack_reads_as_null(arc, monkeypatch, table):
    machine, (layout, name) = (
        Machine("nas"),
        {"entries": (registry.ENTRIES, "replication"), "scans": (registry.SCANS, "bytes_read")}[table],
    )
    machine.scan(arc)
    with writing(Store(arc.path)) as writer, duck.connect() as db:
        [(catalog, source)] = (base := writer.store.head()).sources()
        tables, older = (
            Tables(writer, db),
            replace(layout, columns={c: t for c, t in layout.columns.items() if c != name}),
        )
        if table == "scans":
            catalog = replace(
                catalog, scans=tables.write("public/catalog/scans", older, tables.read(catalog.scans, layout))
            )
        else:
            parts = tables.write(
                f"{catalog.folder(source)}/current", older, tables.read(source.entries.current, layout)
            )
            catalog = catalog.with_sources(source.with_tables(entries=replace(source.entries, current=parts)))
        writer.commit_on(base, [catalog])
    monkeypatch.chdir(arc.path)
    stock = duckdb.connect().execute((arc.path / "views.sql").read_text())
    assert (
        set(column(arc.sql(f"from {table}"), name))
        == {v for (v,) in stock.sql(f"select {name} from {table}").fetchall()}
        == {None}
    )
    Machine("other").scan(arc)
    assert not arc.check() and arc.find("keep")
    assert machine.scan(arc, [("new", b"1")]).changed == 0


@long
@pytest.mark.parametrize("sources", [0, 1, 70])
def test_views_sql_gives_what_the_archive_does(arc, monkeypatch, sources):
    script = (arc.path / "views.sql").read_text()  # from before any scan
    for number in range(min(sources, 3)):
        machine = Machine(f"it's {number}")
        machine.tree.capacity = 10**9
        for edits in ([("f", b"1")], [("f", b"22")], [("f", None)]):
            machine.scan(arc, edits)
        for folder, value in (("a", "first"), ("a", "second"), ("b", "hidden")):
            arc.tag("add", f"{machine.host}:/r/{folder}", project=value)
        machine.scan(arc, folder="/a", exclude=("*.tmp",))
        machine.scan(arc, folder="/b", vis="hr" if number else None)
        arc.prune(keep_last=3, yes=True)
        arc.config("add", "exclude", "x", host=machine.host)
    for number in range(3, sources):
        Machine("many", f"/r{number}").scan(arc, content="none")
    monkeypatch.chdir(arc.path)
    stock = duckdb.connect().execute(script)
    views = [
        "entries",
        "files",
        "versions",
        "directories",
        "sources",
        "scans",
        "scan_errors",
        "conf",
        "volumes",
        "tags",
        "tag_history",
        "dir_table",
        "index_table",
        "data_table",
    ]
    for view in (*views, "entries_at('2023-11-16T00:00Z')"):
        ours, theirs = arc.sql(f"from {view}"), stock.sql(f"from {view}")
        assert dict(zip(theirs.columns, map(str, theirs.types), strict=True)) == ours.types
        assert Counter(map(repr, theirs.fetchall())) == rows(ours), view
