"""What a compartment stores already, asked one row at a time while files are read."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from fsarchive import sql
from fsarchive.storage import duck

Slot = tuple[str, int]  # a pack, and a chunk's number in it
_MOST_IN_MEMORY = 200_000


class Index:
    """It can be larger than memory, so all but the newest rows are in a scratch database. For one thread at a time."""

    def __init__(self, database: sqlite3.Connection, *, is_empty: bool, spills: bool) -> None:
        self.new_chunks: dict[str, Slot] = {}
        self._new_contents: dict[str, int] = {}
        self._new_sizes: set[int] = set()
        self._database, self._is_empty, self._spills = database, is_empty, spills

    @staticmethod
    def of(connection: duck.Connection, pieces: str, path: Path) -> "Index":
        database = sqlite3.connect(path, check_same_thread=False)
        database.executescript(sql.render("contents/index"))
        for insert, query in (
            (
                "chunks values (?, ?, ?)",
                f"coalesce(chunk, digest), pack, slot from {pieces} where pack is not null",
            ),
            ("contents values (?, ?)", f"digest, size from {pieces} where start = 0"),
        ):
            database.executemany(
                f"insert or ignore into {insert}", duck.stream(connection, f"select {query} order by 1")
            )
        return Index(database, is_empty=not database.total_changes, spills=True)

    @staticmethod
    def empty() -> "Index":
        return Index(sqlite3.connect(":memory:", check_same_thread=False), is_empty=True, spills=False)

    @staticmethod
    def shared_at(path: Path) -> "Index":
        """Another process's copy, which is only read."""
        return Index(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True), is_empty=False, spills=False)

    def share(self, path: Path) -> None:
        self._spill()
        with closing(sqlite3.connect(path)) as copy:
            self._database.backup(copy)

    def close(self) -> None:
        self._database.close()

    def where(self, chunk: str | None) -> Slot | None:
        return self.new_chunks.get(chunk or "") or self._ask("pack, slot from chunks where chunk = ?", chunk)

    def has_content(self, digest: str) -> bool:
        return digest in self._new_contents or bool(self._ask("1 from contents where digest = ?", digest))

    def has_size(self, size: int) -> bool:
        return size in self._new_sizes or bool(self._ask("1 from contents where size = ?", size))

    def add_chunk(self, chunk: str, slot: Slot) -> None:
        self.new_chunks[chunk] = slot
        self._spill_if_full()

    def add_content(self, digest: str, size: int) -> None:
        self._new_contents[digest] = size
        self._new_sizes.add(size)
        self._spill_if_full()

    def _ask(self, query: str, value: str | int | None) -> Any:
        return None if self._is_empty else self._database.execute(f"select {query}", (value,)).fetchone()

    def _spill_if_full(self) -> None:
        if self._spills and len(self.new_chunks) + len(self._new_contents) >= _MOST_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        with self._database as database:
            chunks = ((chunk, *slot) for chunk, slot in sorted(self.new_chunks.items()))
            database.executemany("insert into chunks values (?, ?, ?)", chunks)
            database.executemany("insert into contents values (?, ?)", sorted(self._new_contents.items()))
        self.new_chunks, self._new_contents, self._new_sizes, self._is_empty = {}, {}, set(), False
