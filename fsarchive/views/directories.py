"""The view `directories`: each folder's stored totals, joined across sources, and whether they are complete."""

from collections import Counter
from dataclasses import replace

from fsarchive import names, schema, sql
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import MAY_BE_LINK, SAME_FILE
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.views import limits
from fsarchive.views.index import links
from fsarchive.views.state import State


def folder_totals(state: State, span: Span = EVERYTHING) -> str:
    """Counts for folders, with the sources rooted beneath them added in."""
    nested = state.narrowed(lambda s: names.within(s.root, span.top) and s.root != span.top)
    if not nested.sources:
        return f"({sql.render('views/directories', totals=totals_with_gaps(state, span))})"
    junctions = {folder for source in nested.sources for folder in names.ancestors(source.root)}
    # Only a source that holds a junction can have a row for one.
    outer = state.narrowed(lambda source: source.root in junctions)
    joined = sql.render(
        "views/junctions",
        same_file=SAME_FILE,
        own=totals_with_gaps(state, span),
        roots=totals_with_gaps(nested, spans.ROOTS),
        recorded=totals_with_gaps(outer, spans.among(junctions), span.top),
        links=_shared_links(state, span.top),
        in_span=span.condition,
    )
    return f"({sql.render('views/directories', totals=f'({joined})')})"


def totals_with_gaps(state: State, span: Span, top: str = "/") -> str:
    """`totals`, whose `total_errors` is 0 only if they are complete. It is right for the folders in `top`."""
    gaps = uncounted_gaps(state, max(top, span.top, key=len))
    return limits.counted_in(state.totals(span), gaps) if gaps else state.totals(span)


def uncounted_gaps(state: State, top: str) -> str | None:
    """The gaps in and above a folder that the stored totals do not count. None if there can be none."""
    limited = limits.limits_in(state.sources, top, state.at)
    gone = [row for row in _gone_roots(state) if names.overlap(row["path"], top)]
    if not limited and not gone:
        return None
    cut = {row["source"] for row in limited if row["deepest"]}
    totals = state.narrowed(lambda source: source.id in cut).totals(spans.subtree(top))
    return limits.uncounted(limited, totals, sql.rows(schema.ERRORS, gone))


def _gone_roots(state: State) -> list[dict[str, str]]:
    """The open errors of the kind `missing`. Few archives have any, and a listing should not wait for them."""
    if not any(catalog.errors for catalog in state.catalogs):
        return []
    state, missing = replace(state, portable=False), "where kind = 'missing'"
    if not state.fetch_once(f"select 1 from {state.log('errors', schema.ERRORS)} {missing} limit 1"):
        return []
    rows = sql.render(
        "views/open_errors",
        errors=f"(from {state.errors()} where kind in ('missing', 'cleared'))",
        scans=state.scans(),
    )
    return [row for (row,) in state.fetch_once(f"select struct_pack(source, path, kind) from ({rows})")]


def _shared_links(state: State, top: str) -> str:
    """The entries under a folder that may be names of one file in several sources."""
    span, columns = spans.beneath(top), f"host, source, parent, name, {SAME_FILE}, allocated"
    linked = state.narrowed(lambda source: source.has_links and span.reaches(source.root))
    if state.portable:  # nothing can be fetched, as it names its files for another DuckDB
        return possible_links((state if linked.sources else linked).stored(span))
    if others := links.linked_from_others(state, span):
        return f"(select {columns} from {linked.stored(span)} where {MAY_BE_LINK} union all select {columns} from {others})"
    hosts = Counter(source.host for source in linked.sources)
    return f"(from {linked.narrowed(lambda source: hosts[source.host] > 1).stored(span)} where {MAY_BE_LINK})"


def possible_links(entries: str) -> str:
    """For a script, which cannot ask first: all names of the files that some scan saw with several."""
    return f"(from {entries} semi join (from {entries} where {MAY_BE_LINK}) using (host, {SAME_FILE}))"
