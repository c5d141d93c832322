"""Joining an archive's small files. No query's answer changes."""

from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fsarchive import schema
from fsarchive.contents import repack
from fsarchive.errors import in_cold_storage, system_errors
from fsarchive.history import totals
from fsarchive.parquet_tools.compaction import Compacted, Joined, Plan
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Contents, Table
from fsarchive.repository.registry import Layout
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files
from fsarchive.tables import parquet
from fsarchive.tables.index import building
from fsarchive.tables.parquet import Tables
from fsarchive.units import counted
from fsarchive.writing.claims import claim
from fsarchive.writing.vacuum import vacuum_if_due
from fsarchive.writing.writer import Writer, writing

_MEMORY = 512 << 20


class Join(NamedTuple):
    """Files of one folder, and how to write them again."""

    files: Files
    run: Callable[[Tables], Files]

    def report(self, after: Files | None = None) -> Joined:
        before = (
            self.files[0].path.rpartition("/")[0],
            len(self.files),
            sum(file.bytes for file in self.files),
        )
        return Joined(*before) if after is None else Joined(*before, len(after), sum(f.bytes for f in after))


def compact(store: Store, plan: Plan) -> Compacted:
    with system_errors(f"compact {store.path}"), ExitStack() if plan.dry_run else claim(store, None):
        head = store.head()
        cold = store.cold([p for c in head.catalogs() for p in _to_join(store.contents(c).packs, plan)])
        left = [f"left alone: {counted(len(cold), 'pack')} {in_cold_storage(cold.values())}"] if cold else []
        tasks = [task for catalog in head.catalogs() for task in _tasks(head, catalog, plan, cold)]
        is_due = tasks or plan.compression not in (None, head.manifest.compression) or _is_behind(head)
        if plan.dry_run or not is_due:
            return Compacted(str(store.path), [task.report() for task in tasks], left, plan.dry_run)
        with writing(store) as writer, plan.pool() as pool:
            writer.compression = plan.compression or writer.compression
            results = list(pool.map(partial(_run, writer, plan), tasks))
            new = {
                file.path: after if file == task.files[0] else ()
                for task, after in zip(tasks, results, strict=True)
                for file in task.files
            }
            joined = [_with_newest(writer, _swapped(writer, c, new)) for c in head.catalogs()]
            writer.commit_on(head, joined, codec=plan.compression)
        vacuum_if_due(store)
    return Compacted(str(store.path), list(map(Join.report, tasks, results)), left, dry_run=False)


def _is_behind(head: Snapshot) -> bool:
    """Whether it lacks indexes, or the newest times of its folders."""
    return any(map(building.is_lagging, head.catalogs())) or not all(s.has_newest for _, s in head.sources())


def _with_newest(writer: Writer, catalog: Catalog) -> Catalog:
    for source in (source for source in catalog.sources if not source.has_newest):
        with duck.connect(memory_limit=_MEMORY) as db:
            catalog = catalog.with_sources(
                totals.recompute_for_scans(Tables(writer, db), catalog, source, [source.scanned_at])
            )
    return catalog


def _to_join(packs: Files, plan: Plan) -> Files:
    return tuple(plan.chosen(packs, lambda pack: pack.bytes))


def _tasks(head: Snapshot, catalog: Catalog, plan: Plan, cold: Container[File]) -> Iterator[Join]:
    def unsealed(files: Files) -> Files:
        """Those that readers must check whole, although the archive's codec can spare them that."""
        is_zstd = (plan.compression or head.manifest.compression) == "zstd"
        return tuple(file for file in files if is_zstd and not file.footer)

    logs = [(catalog.scans, registry.SCANS), (catalog.errors, registry.ERRORS), (catalog.tags, registry.TAGS)]
    for name, table in (pair for source in catalog.sources for pair in source.tables.items()):
        kind = registry.SOURCE_TABLES[name]
        logs.append((table.history, kind.history))
        if parts := table.current if plan.min_count_to_join == 1 else unsealed(table.current):
            yield Join(parts, partial(_joined, parts, kind.current))
    contents = head.store.contents(catalog)
    packs = _to_join(tuple(pack for pack in contents.packs if pack not in cold), plan)
    if packs:  # moving chunks changes the pieces too
        yield Join((*packs, *contents.pieces, *contents.recipes), partial(_repacked, catalog, packs))
    else:
        logs += [(contents.pieces, registry.PIECES), (contents.recipes, registry.RECIPES)]
    logs += ((table.files, registry.DECLARED) for table in catalog.declared)
    for files, layout in logs:
        # A file with the maximum number of rows counts as full, whatever its size.
        small = plan.chosen(files, lambda f: plan.maximum_size if f.rows >= parquet.PART_ROWS else f.bytes)
        if chosen := tuple(
            dict.fromkeys((*small, *(() if layout is registry.DECLARED else unsealed(files))))
        ):
            yield Join(chosen, partial(_joined, chosen, layout))


def _run(writer: Writer, plan: Plan, task: Join) -> Files:
    with duck.connect(memory_limit=_MEMORY) as db:
        return task.run(Tables(writer, db, max_bytes=plan.maximum_size))


def _joined(files: Files, layout: Layout, tables: Tables) -> Files:
    folder = files[0].path.rpartition("/")[0]
    if any(
        layout is kind.current for kind in registry.SOURCE_TABLES.values()
    ):  # in order already, and maybe far larger than memory
        return tuple(
            new for file in files for new in tables.write(folder, layout, tables.read([file], layout))
        )
    return tables.write(folder, layout, tables.read(files, layout))


def _repacked(catalog: Catalog, packs: Files, tables: Tables) -> Files:
    contents = tables.writer.store.contents(catalog)
    every = f"select digest from {tables.writer.store.read(contents.pieces, schema.PIECES)}"
    joined = repack.retained(tables, catalog.id, contents, every, packs, exact=False)
    return (*(pack for pack in joined.packs if pack not in contents.packs), *joined.pieces, *joined.recipes)


def _swapped(writer: Writer, catalog: Catalog, new: dict[str, Files]) -> Catalog:
    def swap(files: Files) -> Files:
        return tuple(after for file in files for after in new.get(file.path, (file,)))

    def table(_: str, old: Table) -> Table:
        return Table(swap(old.current), swap(old.history), old.indexes).without_stale_indexes()

    contents = writer.store.contents(catalog)
    data = swap(contents.files())
    pieces, packs, recipes = (
        tuple(f for f in data if f"/data/{kind}/" in f.path) for kind in ("pieces", "packs", "recipes")
    )
    joined = Contents(pieces, packs, recipes, contents.removals + (packs != contents.packs))
    return replace(
        catalog.with_declared_files(swap),
        sources=tuple(source.with_each_table(table) for source in catalog.sources),
        scans=swap(catalog.scans),
        errors=swap(catalog.errors),
        tags=swap(catalog.tags),
        contents=catalog.contents if joined == contents else writer.write_document(catalog.id, joined),
    )
