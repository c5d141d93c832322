"""Testing the archive itself. Nothing here writes."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from fsarchive import schema, sql
from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import ContentReader
from fsarchive.contents.soundness import unsound
from fsarchive.errors import ColdObject, ColdStorageError, DamagedError
from fsarchive.history import counting
from fsarchive.progress import progress_bar
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Contents, Json, Source, Table
from fsarchive.repository.file_store import MISSING
from fsarchive.repository.groups import blanked
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tasks import in_order, worker_count
from fsarchive.views import published
from fsarchive.views.index.checking import index_faults
from fsarchive.views.open_errors import open_errors
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered, unfiltered_source
from fsarchive.writing import aside, mending

LOST_BYTES = "its stored bytes are damaged or lost"


class Damage(NamedTuple):
    problem: str
    file: str | None = None  # in the archive
    host: str | None = None  # with `path`: what was recorded, and is affected
    path: str | None = None
    repairable: bool = True
    source: str | None = None  # its id

    @property
    def subject(self) -> tuple[str | None, ...]:
        return self.file, self.host, self.path


@dataclass
class Checker:
    store: Store
    db: duck.Connection
    read_data: bool
    progress: bool
    found: list[Damage] = field(default_factory=list)
    bad_files: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)  # among the bad files
    cold: dict[File, ColdObject] = field(default_factory=dict)  # packs that are there, but cannot be read
    bad_totals: set[str] = field(default_factory=set)  # ids of sources
    repeating: set[str] = field(default_factory=set)  # ids of sources that have an entry twice
    bad_contents: dict[str, list[str]] = field(default_factory=dict)  # for each compartment, digests
    head: Snapshot | None = None
    catalogs: list[Catalog] = field(default_factory=list)  # those that can be read
    lost_documents: set[str] = field(default_factory=set)  # the keys of catalogs and sources
    would_lose_scan: bool = False  # by going back to the last whole commit
    files: int = 0

    def run(self) -> "Checker":
        self.found += (
            Damage("is missing or damaged", path, repairable=has_copy)
            for path, has_copy in mending.key_faults(self.store)
        )
        numbers = self.store.manifest_numbers()
        faults = list(mending.manifest_faults(self.store, numbers))
        try:
            self.head, newest = self.store.head_and_newest()
        except DamagedError as error:
            self.found += [Damage(fault, path, repairable=False) for path, fault in faults] or [
                Damage(str(error), repairable=False)
            ]
            return self
        if self.store.manifest_numbers()[0] == numbers[0]:  # otherwise a vacuum has just deleted some
            self.found += (Damage(fault, path) for path, fault in faults)
        if newest > self.head.manifest.number:
            self._check_incomplete(self.head, newest)
        self.found += (Damage("is missing or damaged", path) for path in published.damaged(self.head))
        for compartment in self.head.compartments:
            try:
                self.catalogs.append(self.head.catalog(compartment))
            except DamagedError:
                self.lost_documents.add(compartment)
        with suppress(DamagedError):
            self.lost_documents |= self.head.lost_sources.keys()
        seen = set[str]()
        needed = set(self.head.files(seen))
        self._check_files(self.head, needed)
        for catalog in self.catalogs:
            for source in catalog.sources:
                self._check_source(catalog, source)
            self._check_contents(catalog)
        self._check_older_states(self.head, needed, seen)
        return self

    def is_damaged(self, files: Iterable[File]) -> bool:
        return any(file.path in self.bad_files for file in files)

    def intact(self, files: Iterable[File]) -> Files:
        return tuple(file for file in files if file.path not in self.bad_files)

    def _check_incomplete(self, head: Snapshot, newest: int) -> None:
        missing, has_entries = mending.missing_of(self.store, newest)
        if missing and all(map(mending.is_derived, missing)):
            self.store.accept(newest)
            self.head = self.store.snapshot(newest)
            return
        self.would_lose_scan = has_entries
        command = "`fsarchive check --repair --yes`" if has_entries else "`fsarchive check --repair`"
        way = f"{command} goes back to commit {head.manifest.number}, for good"
        self.found.append(
            Damage(f"is lost or incomplete; {way}", mending.manifest_path(newest), repairable=not has_entries)
        )
        self.found += (
            Damage(f"is missing from commit {newest}", file.path, repairable=not has_entries)
            for file in missing
        )

    def _check_files(self, head: Snapshot, files: set[File]) -> None:
        ordered = sorted(mending.with_spares(head, files), key=lambda file: file.path)
        threads = 8 if self.store.is_remote else worker_count(None)
        with (
            progress_bar(
                "Checking", "B", sum(file.bytes for file in ordered), shown=self.progress
            ) as advance,
            ThreadPoolExecutor(threads) as pool,
        ):
            for file, fault in zip(ordered, in_order(pool, self._fault, ordered, threads), strict=True):
                advance(file.bytes)
                if fault and (file not in files or self.store.is_intact(file)):
                    self.found.append(Damage(f"{fault}; it is kept twice", file.path))
                elif fault:
                    self._note(file, fault)
        self.files += len(ordered) - len(self.cold)

    def _fault(self, file: File) -> str | None:
        """A cold pack is never a bad file, since a repair would give up what it holds."""
        try:
            return self.store.fault(file)
        except ColdStorageError as error:
            if "/data/packs/" not in file.path:
                raise
            if (size := self.store.backend.size(file.path)) is None:
                return MISSING
            self.cold[file] = error.objects[0]
        if size != file.bytes:
            self.found.append(
                Damage("has the wrong size; thaw it before a repair", file.path, repairable=False)
            )
        return None

    def _note(self, file: File, problem: str) -> None:
        self.bad_files.add(file.path)
        if problem == MISSING:
            self.missing.add(file.path)
        for source in (source for catalog in self.catalogs for source in catalog.sources):
            for name, table in source.tables.items() if f"/{source.id}/" in file.path else ():
                if file in table.files():
                    kind = registry.SOURCE_TABLES[name]
                    is_derived = kind.is_derived or kind.is_log or file not in table.files(indexes=False)
                    return self.found.append(
                        Damage(problem, file.path, source.host, source.root, is_derived, source.id)
                    )
        return self.found.append(
            Damage(problem, file.path, repairable="/data/" in file.path or mending.is_derived(file))
        )

    def _check_source(self, catalog: Catalog, source: Source) -> None:
        kinds = {name: table for name, table in source.tables.items() if name in registry.SOURCE_TABLES}
        tables = [
            (getattr(table, part), getattr(registry.SOURCE_TABLES[name], part))
            for name, table in kinds.items()
            for part in ("current", "history")
        ]
        for file, layout in ((file, layout) for files, layout in tables for file in self.intact(files)):
            rows = self.store.read([replace(file, secured=(), width=len(layout.columns))], layout.columns)
            query = sql.render("maintenance/order", rows=rows, order=layout.order)
            if self.db.execute(query).fetchall() != [(file.rows, list(file.first), list(file.last), True)]:
                self._note(file, "is out of order, or not as the catalog describes it")
        for index, covered in source.entries.indexed:
            if not self.is_damaged(
                (*index.files(), *(f for part in covered.values() for f in (part, *part.secured)))
            ):
                for file in index_faults(self.db, unfiltered_source(self.store, catalog, source), index):
                    self._note(file, "does not agree with the entries that it covers")
        for parts in (table.current for table in source.tables.values()):
            for before, after in pairwise(parts):
                if before.last > after.first:
                    self._note(after, "overlaps the part before it")
        if not self.is_damaged(source.entries.files(indexes=False)) and self._repeats(source.entries):
            self.repeating.add(source.id)
            self.bad_totals.add(source.id)
            problem = "has entries twice, and so too large totals"
            self.found.append(Damage(problem, None, source.host, source.root, True, source.id))
        elif self.is_damaged(source.totals.files()):
            self.bad_totals.add(source.id)
        elif not self.is_damaged((*source.entries.files(indexes=False), *catalog.scans, *catalog.errors)):
            unindexed = source.with_tables(entries=replace(source.entries, indexes=()))
            self._check_totals(unfiltered_source(self.store, catalog, unindexed), source)

    def _repeats(self, entries: Table) -> bool:
        """Whether any entry is there twice. It reads a part at a time, to bound the memory.

        Only in a bucket may a file and a folder share a path.
        """
        meeting = [pair for pair in pairwise(entries.current) if pair[0].last == pair[1].first]
        groups = [(parts, "") for parts in (*meeting, *([part] for part in entries.current))]
        return any(
            self.db.execute(
                f"select 1 from {self.store.read(parts, schema.ENTRIES)} "
                f"group by parent, name, kind = 'dir'{version} having count(*) > 1 limit 1"
            ).fetchall()
            for parts, version in (*groups, *(([part], ", valid_from") for part in entries.history))
        )

    def _check_totals(self, state: State, source: Source) -> None:
        # Splitting a source may note one error twice, so only whether there are any is compared.
        counts = sql.listed(
            [
                *schema.KEY,
                *schema.COUNTS[:-1],
                "total_errors > 0",
                *(schema.NEWEST if source.has_newest else ()),
            ]
        )
        groups = self.head.manifest.groups if self.head else {}
        for rows, stored in counting.count(self.db, state, open_errors(state)):
            with duck.named(self.db, rows) as counted:
                computed = blanked(counted, schema.TOTALS, groups)
                differ = self._differ(
                    f"(select {counts} from {computed})", f"(select {counts} from {stored})"
                )
            if differ:
                self.bad_totals.add(source.id)
                self.found.append(
                    Damage(
                        "its totals do not match its entries", None, source.host, source.root, True, source.id
                    )
                )
                return

    def _check_contents(self, catalog: Catalog) -> None:
        contents = (
            Contents()
            if catalog.contents and self.is_damaged([catalog.contents])
            else self.store.contents(catalog)
        )
        intact = replace(contents, pieces=self.intact(contents.pieces))
        packs: Iterable[Json] = (
            {"pack": pack_name(p), "slots": p.rows, "suspect": p.path in self.bad_files}
            for p in contents.packs
            if p.path not in self.missing
        )
        readable = [s for s in catalog.sources if not self.is_damaged(s.entries.files(indexes=False))]
        versions = unfiltered(self.store, (replace(catalog, sources=tuple(readable)),)).versions()
        query = sql.render(
            "maintenance/contents",
            pieces=self.store.read(intact.pieces, schema.PIECES),
            packs=sql.rows({"pack": "VARCHAR", "slots": "BIGINT", "suspect": "BOOLEAN"}, packs),
            versions=versions,
        )
        with duck.named(self.db, query, shared=True) as judged:
            bad = [
                digest
                for (digest,) in self.db.execute(f"select digest from {judged} where broken").fetchall()
            ]
            # Read the contents in packs that failed their checksum or, with `read_data`, all.
            doubted = f"from {judged} where not broken and (suspect or {self.read_data})"
            reader, cold = ContentReader(self.store, [intact]), set(map(pack_name, self.cold))
            read = partial(unsound, self.db, reader, progress=self.progress, cold=cold)
            bad += read(f"({doubted} and not is_part)")
            if bad or cold:  # otherwise the parts have just been read within their wholes
                bad += read(f"({doubted} and is_part)")
            self.bad_contents[catalog.id] = bad
            is_affected = f"digest in (select unnest({sql.texts(bad)}))"
            if intact != contents and (storing := [s.id for s in readable if s.settings.content == "store"]):
                is_affected += (
                    f" or (source in {sql.literal(storing)} and digest not in (select digest from {judged}))"
                )
            affected = f"from {versions} where digest is not null and ({is_affected})"
            paths = self.db.execute(
                f"select distinct host, path, source from ({affected}) order by all"
            ).fetchall()
        self.found += (Damage(LOST_BYTES, None, host, path, True, source) for host, path, source in paths)
        if bad and not paths:
            self.found.append(Damage("has damaged bytes that no path needs", f"{catalog.id}/data"))

    def _check_older_states(self, head: Snapshot, checked: set[File], seen: set[str]) -> None:
        """Only running queries use older commits, but damage in them is a sign of a failing disk."""
        paths, set_aside = {file.path for file in checked}, aside.originals(self.store)
        for number in (n for n in self.store.manifest_numbers() if n < head.manifest.number):
            with suppress(DamagedError):  # its manifest is reported already
                older = self.store.snapshot(number)
                files = {file.path: file for file in older.files(seen) if file.path not in paths}
                paths |= files.keys()
                faults = [
                    (path, fault)
                    for path, file in files.items()
                    if path not in set_aside and (fault := self._fault(file))
                ]
                # Otherwise a vacuum has just deleted it.
                if faults and self.store.manifest_numbers()[0] <= number:
                    self.found += (Damage(f"{fault} (superseded)", path) for path, fault in faults)

    def _differ(self, left: str, right: str) -> bool:
        query = (
            f"(from {left} except all from {right}) union all (from {right} except all from {left}) limit 1"
        )
        return bool(self.db.execute(query).fetchall())
