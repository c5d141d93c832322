"""Making a folder inside a source a source of its own, with its history.

Its totals are subtracted from those above it, as counting them again would take a pass for each past scan.
"""

from dataclasses import replace

from fsarchive import names, sql
from fsarchive.history import changed, scan_log, totals
from fsarchive.history.folders_above import folders_between
from fsarchive.repository.catalog import Catalog, Source, Table
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.tables.spans import Span
from fsarchive.tables.versioned import Versioned
from fsarchive.times import LATEST
from fsarchive.views.open_errors import open_errors
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered_source


def split(tables: Tables, catalog: Catalog, outer: Source, inner: Source) -> Catalog:
    """The catalog with a new source that has all that `outer` recorded of its folder. No answer changes."""
    inner, span = (
        inheriting(inner, unfiltered_source(tables.writer.store, catalog, outer)),
        _owned(inner.root),
    )
    inner = replace(inner, tables=outer.tables).with_each_table(
        lambda name, table: Versioned(tables, catalog.folder(inner), name).copied(table, _within(span, name))
    )
    scans, errors = inherited_logs(*scan_log.read(tables, catalog), outer, inner)
    catalog = catalog.with_sources(without(tables, catalog, outer, span, is_forgotten=False), inner)
    return scan_log.rewritten(tables, scan_log.extended(tables, catalog, scans=scans), errors=errors)


def without(tables: Tables, catalog: Catalog, source: Source, span: Span, *, is_forgotten: bool) -> Source:
    """The source as if it had never held a subtree."""
    state = unfiltered_source(tables.writer.store, catalog, source)

    def rest(name: str, table: Table) -> Table:
        if name == "totals":
            return _without_totals(tables, state, span, is_forgotten)
        gone = _within(span, name)
        return Versioned(tables, catalog.folder(source), name).rewritten(
            table, gone, f"from stored where not {gone.condition}"
        )

    errors = f"(from {open_errors(state)} where not is_within(path, {sql.literal(span.top)}))"
    folders = None if source.has_links else changed.subtree(span.top)
    scans = state.checked.times[source.id].items()
    return replace(
        totals.update(
            tables, catalog, source.with_each_table(rest), errors, source.scanned_at, folders=folders
        ),
        scanned_at=max(
            [source.listed_at, *(time for path, time in scans if not names.within(path, span.top))]
        ),
        above=tuple(folder for folder in source.above if not names.within(folder.path, span.top)),
    ).with_only_mounts(lambda path: not names.within(path, span.top))


def _within(span: Span, table: str) -> Span:
    """Only entries can tell a bucket's file from the folder with its path."""
    return span if table == "entries" else spans.subtree(span.top)


def _owned(root: str) -> Span:
    """In a bucket, a file with the same path as the root belongs to the parent folder, and stays in the
    parent's source.
    """
    [itself] = spans.only(root).ranges
    itself = itself._replace(condition=f"{itself.condition} and (kind = 'dir' or url is null)")
    return Span(root, (itself, *spans.beneath(root).ranges))


def inheriting(inner: Source, state: State) -> Source:
    """The state has just the source around it."""
    [outer] = state.sources
    holder, checked = names.nearest(inner.root, outer.mounts), state.checked
    outer_part = outer.with_only_mounts(lambda path: path == holder or names.within(path, inner.root))
    return replace(
        replace(inner, mounts=outer_part.mounts).with_limits_of(outer_part, LATEST),
        origin=outer.origin,
        backing=outer.backing,
        head=outer.head,
        scanned_at=max(
            outer.listed_at,
            *(checked.at(outer, path) for path in (inner.root, *checked.refreshed(outer, inner.root))),
        ),
        listed_at=outer.listed_at,
        fully_scanned_at=checked.at(outer, inner.root),
        has_links=outer.has_links,
        has_newest=outer.has_newest,
        has_moves=outer.has_moves,
        above=folders_between(state, inner.root),
        pruned=outer.pruned,
        verified_at=outer.verified_at,
        is_earlier_name=inner.is_earlier_name or outer.has_moved_away,
    )


def _without_totals(tables: Tables, state: State, span: Span, is_forgotten: bool) -> Table:
    """A newest time cannot be subtracted.

    It is still true of the whole folder, so it stays unless the path is being forgotten.
    """
    [catalog], [outer], root = state.catalogs, state.sources, span.top
    above, subtree = spans.among(names.ancestors(root)), spans.subtree(root)
    reduced = sql.render(
        "history/split_totals",
        root=sql.literal(root),
        keeps_newest=not is_forgotten,
        above=state.total_versions(above),
        inner=state.total_versions(spans.only(root)),
        files=f"(from {state.versions(spans.only(root))} where kind <> 'dir' and {span.condition})",
        versions=state.versions() if outer.has_links else state.narrowed(lambda _: False).versions(),
    )
    versioned = Versioned(tables, catalog.folder(outer), "totals")
    table = versioned.rewritten(outer.totals, subtree, f"from stored where not {subtree.condition}")
    table = versioned.rewritten(table, above, f"from stored where not {above.condition}")
    return versioned.update(table, f"({reduced})")


def inherited_logs(scans: str, errors: str, outer: Source, inner: Source) -> tuple[str, str]:
    """A hidden copy of each scan for the new source; and all errors, with those in its folder now its own."""
    ids = {"outer": sql.literal(outer.id), "inner": sql.literal(inner.id), "root": sql.literal(inner.root)}
    return (
        f"({sql.render('history/split_scans', scans=scans, **ids)})",
        f"({sql.render('history/split_errors', errors=errors, **ids)})",
    )
