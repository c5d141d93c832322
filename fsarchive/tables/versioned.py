"""Changing a versioned table: only the parts that a change touches are written again."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fsarchive import sql
from fsarchive.repository import registry
from fsarchive.repository.catalog import Json, Source, Table
from fsarchive.repository.registry import Layout
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import Span


class Versioned:
    def __init__(self, tables: Tables, source_folder: str, name: str) -> None:
        self.tables, kind = tables, registry.SOURCE_TABLES[name]
        self.current_folder, self.history_folder = (f"{source_folder}/{folder}" for folder in kind.folders)
        self.current_layout, self.history_layout = kind.current, kind.history

    def update(self, table: Table, edits: str) -> Table:
        """Apply some versions. Each replaces the current row with its key; one with a `valid_to` goes to history.

        For entries, being a folder is part of the key, since a file in a bucket may have a folder's path.
        """
        if not table.current:
            current = self.tables.write(self.current_folder, self.current_layout, _lasting(edits))
            return Table(current, self._with_ended(table.history, edits))
        db, runs = self.tables.connection, neighbours(table.current, parquet.part_rows(self.current_layout))
        starts: Iterable[Json] = (
            {"run": n, "start": "\0".join(run[0].first) if n else ""} for n, run in enumerate(runs)
        )
        query = sql.render(
            "tables/patch", edits=edits, starts=sql.rows({"run": "INTEGER", "start": "VARCHAR"}, starts)
        )
        with duck.named(db, query) as patch:
            touched = {number for (number,) in db.execute(f"select distinct run from {patch}").fetchall()}
            parts: list[File] = []
            # One run at a time, so that memory does not grow with the table.
            for number, run in enumerate(runs):
                if number in touched:
                    stored = self.tables.read(run, self.current_layout)
                    rows = self.patched(stored, f"(from {patch} where run = {number})")
                    run = self.tables.write(self.current_folder, self.current_layout, rows)
                parts += run
            return replace(table, current=tuple(parts), history=self._with_ended(table.history, patch))

    def _with_ended(self, history: Files, edits: str) -> Files:
        ended = f"(from {edits} where valid_to is not null)"
        return self.tables.append(self.history_folder, self.history_layout, history, ended)

    def rewritten(self, table: Table, span: Span, rows: str) -> Table:
        """The table with each file that overlaps the span passed through `rows`, a query from `stored`."""

        def passed(files: Files, folder: str, layout: Layout) -> Files:
            def passed_file(file: File) -> Files:
                query = f"(with stored as (from {self.tables.read([file], layout)}) {rows})"
                return self.tables.write(folder, layout, query)

            return tuple(
                new for file in files for new in (passed_file(file) if span.overlaps(file) else [file])
            )

        return Table(
            passed(table.current, self.current_folder, self.current_layout),
            passed(table.history, self.history_folder, self.history_layout),
            table.indexes,
        ).without_stale_indexes()

    def mapped(self, table: Table, change: Callable[[str, Layout], str]) -> Table:
        """New files, with what a function makes of the SQL of the current rows, and of the history's."""

        def written(files: Files, folder: str, layout: Layout) -> Files:
            return self.tables.write(folder, layout, change(self.tables.read(files, layout), layout))

        return Table(
            written(table.current, self.current_folder, self.current_layout),
            written(table.history, self.history_folder, self.history_layout),
        )

    def copied(self, table: Table, span: Span) -> Table:
        """New files with another table's rows in the span."""
        parts = Table(
            tuple(filter(span.overlaps, table.current)), tuple(filter(span.overlaps, table.history))
        )
        return self.mapped(parts, lambda rows, _: f"(from {rows} where {span.condition})")

    def patched(self, stored: str, edits: str) -> str:
        """The current rows, once the edits are applied to those `stored`."""
        columns = sql.listed(self.current_layout.columns)
        same = "s.parent = e.parent and s.name = e.name"
        if "kind" in self.current_layout.columns:
            same += " and (s.kind = 'dir') = (e.kind = 'dir')"
        return (
            f"(select {columns} from {stored} s anti join {edits} e on {same} "
            f"union all select {columns} from {_lasting(edits)})"
        )


def _lasting(edits: str) -> str:
    return f"(from {edits} where valid_to is null)"


def copied_tables(tables: Tables, folder: str, source: Source, span: Span) -> dict[str, Table]:
    return {
        name: Versioned(tables, folder, name).copied(table, span) for name, table in source.tables.items()
    }


def neighbours(parts: Files, most_rows: int) -> list[Files]:
    """Group parts into runs: small parts up to some number of rows, and parts that split a file and a folder
    with the same path.
    """
    runs: list[Files] = []
    for part in parts:
        if runs and (runs[-1][-1].last == part.first or sum(p.rows for p in (*runs[-1], part)) <= most_rows):
            runs[-1] += (part,)
        else:
            runs.append((part,))
    return runs
