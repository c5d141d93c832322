"""Committing a run's rows as it goes, each under the labels of the files that have its content."""

import time
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from fsarchive import schema, sql
from fsarchive.contents import declared
from fsarchive.derive import member_rows, values
from fsarchive.derive.recipe import Recipe
from fsarchive.derive.workers import Outcome
from fsarchive.errors import BusyError
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.declared_table import DeclaredTable
from fsarchive.repository.snapshot import Snapshot
from fsarchive.storage import duck
from fsarchive.tables.parquet import Tables
from fsarchive.views import derived
from fsarchive.views.state import State
from fsarchive.writing.writer import Writer

_MOST_OUTCOMES, _MOST_BYTES = 50_000, 16 << 20  # that wait for a commit
_SOONEST, _LATEST = 2, 60  # seconds between commits; a kill loses at most a tenth of a long run


class Saver:
    """`lacking` is a table of the labels and contents that need rows. What fails is added to the table `failures`."""

    def __init__(
        self,
        writer: Writer,
        db: duck.Connection,
        state: State,
        recipe: Recipe,
        lacking: str,
        failures: str,
        *,
        inside: bool,
    ) -> None:
        self._writer, self._db, self._state, self._recipe = writer, db, state, recipe
        self._lacking, self._failures, self._inside = lacking, failures, inside
        self._purge_before = writer.store.head().manifest.purge_before
        self._began = self._saved_at = time.monotonic()
        self._waiting: list[Outcome] = []
        self._bytes = 0
        self.has_committed = False

    def add(self, outcomes: list[Outcome]) -> None:
        self._waiting += outcomes
        self._bytes += sum(outcome.size for outcome in outcomes)

    @property
    def is_due(self) -> bool:
        if len(self._waiting) >= _MOST_OUTCOMES or self._bytes >= _MOST_BYTES:
            return True
        now = time.monotonic()
        return now - self._saved_at >= min(_LATEST, max(_SOONEST, (now - self._began) / 10))

    def save(self) -> None:
        if unread := [outcome for outcome in self._waiting if outcome.is_unread]:
            reasons = pa.table({"content": [o.content for o in unread], "error": [o.error for o in unread]})
            with duck.named(self._db, reasons) as rows:
                self._note_failures(rows, is_unread=True)
        finished = [outcome for outcome in self._waiting if not outcome.is_unread]
        if finished and self._recipe.name == "members":
            self._commit_members(finished)
        elif finished:
            self._commit_outcomes(finished)
        self._waiting, self._bytes, self._saved_at = [], 0, time.monotonic()

    def commit(self, rows: str) -> None:
        """Rows that are stored already, each with the `visibility` that it is copied to."""
        parts = derived.held(self._state, self._recipe.name, self._recipe.version)
        columns = tuple(name for part in parts for name in part.columns)
        self._writer.commit(
            lambda head: self._with_rows(self._as_it_is_now(head), rows, columns, derived.common(parts))
        )
        self.has_committed = True

    def _commit_members(self, outcomes: list[Outcome]) -> None:
        columns = tuple(schema.MEMBERS)
        with member_rows.stored(self._db, outcomes) as new:
            rows = f"({self._labelled(new)})"
            self._writer.commit(
                lambda head: self._with_rows(self._as_it_is_now(head), rows, columns, columns)
            )
            self.has_committed = True
            self._note_failures(f"(from {new} where coalesce(position, 0) = 0)", is_unread=False)

    def _commit_outcomes(self, outcomes: list[Outcome]) -> None:
        rows = pa.table({})
        given = {tuple(row) for outcome in outcomes for row in outcome.rows or () if row}
        columns = min(given, default=())
        common = tuple(set(columns).intersection(*given))

        def change(head: Snapshot) -> Iterator[Catalog]:
            nonlocal rows
            now = self._as_it_is_now(head)
            # Typed against the head, as another machine may be adding to the same table.
            stored = derived.stored_rows(now, self._recipe.name, self._recipe.version)
            known = self._db.sql(f"select value from {stored} limit 0").to_arrow_table()["value"].type
            rows = values.Columns(known if pa.types.is_struct(known) else self._recipe.columns).table(
                outcomes
            )
            with duck.named(self._db, rows) as new, duck.named(self._db, self._labelled(new)) as table:
                yield from self._with_rows(now, table, columns, common)

        self._writer.commit(change)
        self.has_committed = True
        with duck.named(self._db, rows.select(["content", "error"])) as new:
            self._note_failures(new, is_unread=False)

    def _labelled(self, rows: str) -> str:
        return f"select visibility, new.* from {rows} new join {self._lacking} using (content)"

    def _with_rows(
        self, now: State, rows: str, columns: tuple[str, ...], common: tuple[str, ...]
    ) -> Iterator[Catalog]:
        recipe, tables = self._recipe, Tables(self._writer, self._db)
        table = DeclaredTable(
            recipe.name, recipe.version, (), columns, common, recipe.columns is not None, inside=self._inside
        )
        for catalog in now.catalogs:
            its = (
                f"(select * exclude (visibility) from {rows} where visibility = {sql.literal(catalog.label)})"
            )
            # The version that was last used is the one that counts, so a return to it is recorded too.
            if catalog.declared_as(table.key) or tables.count(its):
                its = declared.narrowed(tables, table, its) if len(now.catalogs) > 1 else its
                yield declared.added(tables, catalog, table, its)

    def _as_it_is_now(self, head: Snapshot) -> State:
        if head.manifest.purge_before != self._purge_before:
            raise BusyError("another writer forgot or labelled something meanwhile; run it again")
        now = replace(self._state, catalogs=tuple(head.catalog(c.id) for c in self._state.catalogs))
        name = self._recipe.name
        before, present = derived.tables(self._state).get(name), derived.tables(now).get(name)
        if (
            present
            and present.version != self._recipe.version
            and (not before or present.age_order > before.age_order)
        ):
            raise BusyError(f"another writer is computing {name} with a different function")
        return now

    def _note_failures(self, rows: str, *, is_unread: bool) -> None:
        self._db.execute(
            f"insert into {self._failures} select content, error, {is_unread} from {rows} where error is not null"
        )
