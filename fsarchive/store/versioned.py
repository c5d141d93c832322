"""Changing a versioned table: only the parts that a change touches are written again."""

from itertools import groupby

from fsarchive import sql
from fsarchive.store import parquet
from fsarchive.store.catalog import File, Files, Key, Table
from fsarchive.store.parquet import Layout, Tables
from fsarchive.store.spans import Span


class Versioned:
    def __init__(self, tables: Tables, folders: tuple[str, str], layouts: tuple[Layout, Layout]) -> None:
        self.tables = tables
        self.current_folder, self.history_folder = folders
        self.current_layout, self.history_layout = layouts

    @staticmethod
    def entries(tables: Tables, source_folder: str) -> "Versioned":
        folders = f"{source_folder}/current", f"{source_folder}/history"
        return Versioned(tables, folders, (parquet.ENTRIES, parquet.ENTRY_HISTORY))

    @staticmethod
    def totals(tables: Tables, source_folder: str) -> "Versioned":
        folders = f"{source_folder}/totals", f"{source_folder}/totals"
        return Versioned(tables, folders, (parquet.TOTALS, parquet.TOTAL_HISTORY))

    def update(self, table: Table, *, put: str, drop: str, superseded: str) -> Table:
        """Put rows in place of those with their keys, drop other keys, and add to the history.

        Among entries, whether a row is a folder is part of its key: in a bucket, a file may have a folder's path.
        """
        history = self.tables.append(self.history_folder, self.history_layout, table.history, superseded)
        if not table.current:
            return Table(self.tables.write(self.current_folder, self.current_layout, put), history)
        key = f"parent, name, {self._is_folder} as is_folder"
        keys = f"(select {key} from {put} union all select {key} from {drop})"
        touched = self._touched(table.current, keys)
        parts: list[File] = []
        for is_touched, run in groupby(range(len(table.current)), touched.__contains__):
            numbers = list(run)
            start, end = numbers[0], numbers[-1] + 1
            parts += (
                self._rewrite(table.current, start, end, put, keys)
                if is_touched
                else table.current[start:end]
            )
        return Table(tuple(parts), history)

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
        )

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

    def _touched(self, parts: Files, keys: str) -> set[int]:
        """A key belongs to the last part that starts at or before it, or else to the first."""
        last_at = {"\0".join(part.first) if n else "": n for n, part in enumerate(parts)}
        starts = sql.rows(
            {"part": "INTEGER", "start": "VARCHAR"}, ({"part": n, "start": key} for key, n in last_at.items())
        )
        query = f"select distinct part from {keys} asof join {starts} on parent || chr(0) || name >= start"
        touched = {part for (part,) in self.tables.connection.execute(query).fetchall()}
        # A file and a folder with one path may lie on both sides of a boundary.
        return touched | {part - 1 for part in touched if part and parts[part - 1].last == parts[part].first}

    def _rewrite(self, parts: Files, start: int, end: int, put: str, keys: str) -> Files:
        low = _from(parts[start].first) if start else "true"
        high = f"not {_from(parts[end].first)}" if end < len(parts) else "true"
        old = self.tables.read(parts[start:end], self.current_layout)
        columns = sql.listed(self.current_layout.columns)
        rows = (
            f"(select {columns} from (select *, {self._is_folder} as is_folder from {old}) "
            f"anti join {keys} using (parent, name, is_folder) "
            f"union all select {columns} from {put} where {low} and {high})"
        )
        return self.tables.write(self.current_folder, self.current_layout, rows)


def _from(key: Key) -> str:
    parent, name = map(sql.literal, key)
    return f"(parent > {parent} or (parent = {parent} and name >= {name}))"
