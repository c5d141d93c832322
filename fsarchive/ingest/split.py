"""Making a folder inside a source a source of its own, with its history."""

from contextlib import closing
from dataclasses import replace

from fsarchive import names, schema, sql
from fsarchive.ingest.job import Job
from fsarchive.store import duck, parquet, spans
from fsarchive.store.catalog import Catalog, Source, Table
from fsarchive.store.folder import Snapshot
from fsarchive.store.parquet import Tables
from fsarchive.store.spans import Span
from fsarchive.store.state import State
from fsarchive.store.versioned import Versioned
from fsarchive.store.writer import Writer


def split_off(job: Job, outer: Source, writer: Writer) -> None:
    """Commit the job's new source with all that `outer` has recorded of its folder. No answer changes."""
    catalog, root = job.catalog, job.source.root
    span, state = _owned(root), State(writer.store, (job.catalog,)).narrowed(outer.__eq__)
    with closing(duck.connect(memory_limit=job.options.memory)) as db:
        tables = Tables(writer, db)
        inner = _inherit(job.source, outer)
        inner = replace(
            inner,
            entries=Versioned.entries(tables, catalog.folder(inner)).copied(outer.entries, span),
            totals=Versioned.totals(tables, catalog.folder(inner)).copied(outer.totals, spans.subtree(root)),
        )
        remaining = f"from stored where not {span.condition}"
        outer = replace(
            outer,
            entries=Versioned.entries(tables, catalog.folder(outer)).rewritten(
                outer.entries, span, remaining
            ),
            totals=_without_subtree(tables, state, root),
            checked={path: time for path, time in outer.checked.items() if not names.within(path, root)},
        )

        def change(head: Snapshot) -> list[Catalog]:
            return [_share_logs(tables, head.catalog(catalog.id), outer, inner).with_sources(outer, inner)]

        writer.commit(change)


def _owned(root: str) -> Span:
    """In a bucket, a file with the root's path is listed with the folder above, and stays in that one's source."""
    [itself] = spans.only(root).ranges
    itself = itself._replace(condition=f"{itself.condition} and (kind = 'dir' or url is null)")
    return Span(root, (itself, *spans.beneath(root).ranges))


def _inherit(inner: Source, outer: Source) -> Source:
    holder, covering = names.nearest(inner.root, outer.mounts), names.nearest(inner.root, outer.checked)
    checked = {inner.root: outer.checked[covering or outer.root]}
    return replace(
        inner,
        machine=outer.machine,
        mounts={
            path: v for path, v in outer.mounts.items() if path == holder or names.within(path, inner.root)
        },
        head=outer.head,
        checked=checked
        | {path: time for path, time in outer.checked.items() if names.within(path, inner.root)},
        has_links=outer.has_links,
    )


def _without_subtree(tables: Tables, state: State, root: str) -> Table:
    """The outer source's totals, past ones too, as if it had never held the folder."""
    [catalog], [outer] = state.catalogs, state.sources
    above, subtree = spans.among(names.ancestors(root)), spans.subtree(root)
    tables.connection.execute(
        sql.render(
            "ingest/split_totals",
            root=sql.literal(root),
            above=state.total_versions(above),
            inner=state.total_versions(spans.only(root)),
            versions=state.versions() if outer.has_links else state.narrowed(lambda _: False).versions(),
        )
    )
    totals = Versioned.totals(tables, catalog.folder(outer))
    table = totals.rewritten(outer.totals, subtree, f"from stored where not {subtree.condition}")
    table = totals.rewritten(table, above, f"from stored where not {above.condition}")
    now, past = (f"(from reduced where valid_to is {test})" for test in ("null", "not null"))
    columns = sql.listed(schema.TOTAL_HISTORY)
    return totals.update(table, put=now, drop=now, superseded=f"(select {columns} from {past})")


def _share_logs(tables: Tables, catalog: Catalog, outer: Source, inner: Source) -> Catalog:
    """The new source gets the errors in its folder, and a hidden copy of each scan that covered it."""
    ids = {"outer": sql.literal(outer.id), "inner": sql.literal(inner.id), "root": sql.literal(inner.root)}
    scans = sql.render("ingest/split_scans", scans=tables.read(catalog.scans, parquet.SCANS), **ids)
    errors = sql.render("ingest/split_errors", errors=tables.read(catalog.errors, parquet.ERRORS), **ids)
    return replace(
        catalog,
        scans=tables.append(f"{catalog.id}/catalog/scans", parquet.SCANS, catalog.scans, f"({scans})"),
        errors=tables.write(f"{catalog.id}/catalog/errors", parquet.ERRORS, f"({errors})"),
    )
