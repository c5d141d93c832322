"""Counts and bytes of everything at or beneath a path, in groups.

Summaries make this quicker, with the same result.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fsarchive import names, sql, times
from fsarchive.repository.catalog import Source
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import DETAILS, EXPRESSIONS, IN_SUMMARY, SAME_FILE
from fsarchive.views import tags
from fsarchive.views.index import summaries
from fsarchive.views.index.summaries import Summarised
from fsarchive.views.state import State

Folders = Mapping[str, Collection[str]]  # paths, by host

_BORDERS = dict.fromkeys(("host", "start", "folder"), "VARCHAR")


class Term(NamedTuple):
    sql: str
    columns: tuple[str, ...] = ()  # those of `EXPRESSIONS` that it uses. It may also use `host` and `source`


def column(name: str) -> Term:
    return Term(name, (name,))


def sums(
    state: State,
    top: str,
    keys: Mapping[str, Term],
    *,
    where: Sequence[Term] = (),
    folders: Folders | None = None,
    links_once: bool = False,
    since: int | None = None,
) -> str:
    """Rows of the keys, and `count, size, allocated`. There may be several for the same keys.

    With `folders`, rows also have a `host`, and as `folder` the nearest of them at or above their entries, or null.
    With `links_once`, a file with several names counts only under its first path.
    With `since`, the versions that have ended since then count too; the keys must then tell their periods apart.
    """
    span = spans.subtree(top)
    state = state.narrowed(lambda source: span.reaches(source.root))
    by = list(dict.fromkeys(name for term in (*keys.values(), *where) for name in term.columns))
    by += (name for name in (state.selected.columns if state.selected else ()) if name not in by)
    inner = {
        host: {path for path in paths if names.within(path, top)} for host, paths in (folders or {}).items()
    }
    # A summary cannot tell the time for which its entries were closed to a user.
    was_closed = since is not None and state.user and state.user.was_closed(state, span)
    parts, selects = ([], []) if was_closed else _from_summaries(state, top, by, inner)
    entries = summaries.stored(summaries.rest(state, parts), span, since)
    selects.append(
        f"select host, source, parent, name, {_values(by, EXPRESSIONS)}1 as count, size, allocated from {entries}"
    )
    if links_once:
        template = "further_names" if since is None else "further_names_over_time"
        further = f"({sql.render(f'views/index/{template}', links=summaries.links(state, span, by, since), same_file=SAME_FILE)})"
        selects.append(
            f"select host, source, parent, name, {_dated(state, span, by)}-1, -size, -allocated from {further}"
        )
    fragments = {
        "rows": sql.union(selects, {}),
        "keys": "".join(f"{term.sql} as {sql.identifier(name)}, " for name, term in keys.items()),
        "condition": " and ".join(f"({term.sql})" for term in where) or "true",
        # A sum is of known values or of none. Asking about a withheld size would fail queries that need none.
        "is_known": "size is null as no_size, allocated is null as no_blocks"
        if parts or not {"size", "allocated"} & state.columns.withheld.keys()
        else "1 as no_size, 1 as no_blocks",
    }
    if folders is None:
        return f"({sql.render('views/index/sums', **fragments)})"
    place, path = "''", "path_of(parent, name)"
    if paths := sorted({path for each in inner.values() for path in each} - {top}):
        place = f"if(name <> '' and {path} in (select unnest({sql.texts(paths)})), {path}, parent)"
    borders = sql.rows(
        _BORDERS,
        (
            {"host": host, "start": start, "folder": folder}
            for host in state.hosts
            for start, folder in tags.borders(top, folders.get(host, ())).items()
        ),
    )
    return f"({sql.render('views/index/sums_by_folder', **fragments, place=place, borders=borders)})"


def _from_summaries(
    state: State, top: str, by: list[str], folders: Folders
) -> tuple[list[Summarised], list[str]]:
    """The parts that need not be read whole, and the selects that stand for them."""
    span = spans.subtree(top)
    detail = next((name for name, columns in DETAILS.items() if set(by) <= {*columns, "valid_to"}), None)
    if not detail or not (parts := summaries.summarised(state, span)):
        return [], []

    def cuts(source: Source) -> dict[str, bool]:
        refreshed = _refreshed_on_later_days(state, source, top) if "checked_day" in by else []
        hidden = state.user.borders(source.id, top) if state.user else {}
        tagged = state.selected.borders.get(source.host, ()) if state.selected else ()
        inside = (path for path in tagged if names.within(path, top))
        return hidden | dict.fromkeys((top, *folders.get(source.host, ()), *refreshed, *inside), True)

    edges = summaries.edges(state, parts, {source.id: cuts(source) for source in state.sources})
    if not (parts := [each for each in parts if summaries.is_worth_it(edges.get(each))]):
        return [], []
    inside = spans.beneath(top).condition
    found = [summaries.rows(state, parts, detail, inside)]
    if read := [summaries.edge_rows(state, each, edges[each]) for each in parts if each in edges]:
        # Count each of these entries in its own folder, and subtract it from the folder where the summary has it.
        moved = {
            "values": _values(by, IN_SUMMARY),
            "by": "".join(f"{name}, " for name in by),
            "inside": inside,
        }
        found.append(f"({sql.render('views/index/moved', entries=sql.union(read, {}), **moved)})")
    shown = (state.shown(rows, span) for rows in found)
    return parts, [
        f"select host, source, parent, name, {_dated(state, span, by)}count, size, allocated from {rows}"
        for rows in shown
    ]


def _refreshed_on_later_days(state: State, source: Source, top: str) -> list[str]:
    checked = state.checked
    day = checked.at(source, top) // times.DAY
    return [path for path in checked.refreshed(source, top) if checked.at(source, path) // times.DAY > day]


def _values(by: list[str], expressions: Mapping[str, str]) -> str:
    return "".join(f"{expressions[name]} as {name}, " for name in by)


def _dated(state: State, span: spans.Span, by: list[str]) -> str:
    """The columns of a summary's row, with the day of its last scan filled in."""
    day = f"day_of({state.checked.sql(state.sources, span)})" if "checked_day" in by else "null"
    return _values(by, {name: name for name in by} | {"checked_day": f"coalesce(checked_day, {day})"})
