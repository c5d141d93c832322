"""Changing a versioned table: only the parts that a change touches are written again."""

from collections.abc import Iterable
from dataclasses import replace

from fsarchive import sql
from fsarchive.repository import registry
from fsarchive.repository.catalog import Json, Source, Table
from fsarchive.repository.registry import Layout
from fsarchive.storage.files import File, Files
from fsarchive.tables import parquet
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import Span


class Versioned:
    def __init__(self, tables: Tables, source_folder: str, name: str) -> None:
        self.tables, kind = tables, registry.SOURCE_TABLES[name]
        self.current_folder, self.history_folder = (f"{source_folder}/{folder}" for folder in kind.folders)
        self.current_layout, self.history_layout = kind.current, kind.history

    def update(self, table: Table, *, put: str, drop: str, superseded: str) -> Table:
        """Replace the rows that have these rows' keys, drop other keys, and add to the history.

        For entries, being a folder is part of the key, since a file in a bucket may have a folder's path.
        """
        history = self.tables.append(self.history_folder, self.history_layout, table.history, superseded)
        if not table.current:
            return Table(self.tables.write(self.current_folder, self.current_layout, put), history)
        db, runs, columns = (
            self.tables.connection,
            neighbours(table.current, parquet.part_rows(self.current_layout)),
            sql.listed(self.current_layout.columns),
        )
        starts: Iterable[Json] = (
            {"run": n, "start": "\0".join(run[0].first) if n else ""} for n, run in enumerate(runs)
        )
        starts_table = sql.rows({"run": "INTEGER", "start": "VARCHAR"}, starts)
        patch = self.tables.saved(
            sql.render(
                "tables/patch",
                put=put,
                drop=drop,
                columns=columns,
                is_folder=self._is_folder,
                starts=starts_table,
            )
        )
        touched = {number for (number,) in db.execute(f"select distinct run from {patch}").fetchall()}
        parts: list[File] = []
        # One run at a time, so that memory does not grow with the table.
        for number, run in enumerate(runs):
            if number in touched:
                its = f"(from {patch} where run = {number})"
                rows = self.patched(
                    self.tables.read(run, self.current_layout), f"(from {its} where is_put)", its
                )
                run = self.tables.write(self.current_folder, self.current_layout, rows)
            parts += run
        db.execute(f"drop table {patch}")
        return replace(table, current=tuple(parts), history=history)

    def rewritten(self, table: Table, span: Span, rows: str) -> Table:
        """The table with each file that overlaps the span passed through `rows`, a query from `stored`."""

        def passed(files: Files, folder: str, layout: Layout) -> Files:
            def through(file: File) -> Files:
                query = f"(with stored as (from {self.tables.read([file], layout)}) {rows})"
                return self.tables.write(folder, layout, query)

            return tuple(new for file in files for new in (through(file) if span.overlaps(file) else [file]))

        return Table(
            passed(table.current, self.current_folder, self.current_layout),
            passed(table.history, self.history_folder, self.history_layout),
            table.indexes,
        ).without_stale_indexes()

    def copied(self, table: Table, span: Span) -> Table:
        """New files with another table's rows in the span."""

        def copy(files: Files, folder: str, layout: Layout) -> Files:
            rows = self.tables.read(filter(span.overlaps, files), layout)
            return self.tables.write(folder, layout, f"(from {rows} where {span.condition})")

        return Table(
            copy(table.current, self.current_folder, self.current_layout),
            copy(table.history, self.history_folder, self.history_layout),
        )

    @property
    def _is_folder(self) -> str:
        return "kind = 'dir'" if "kind" in self.current_layout.columns else "true"

    def patched(self, stored: str, put: str, replaced: str) -> str:
        """The rows `put`, and those `stored` whose `parent, name, is_folder` are not among `replaced`."""
        columns = sql.listed(self.current_layout.columns)
        return (
            f"(select {columns} from (select *, {self._is_folder} as is_folder from {stored}) "
            f"anti join {replaced} using (parent, name, is_folder) union all select {columns} from {put})"
        )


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
