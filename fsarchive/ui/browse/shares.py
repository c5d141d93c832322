"""How a folder's bytes divide: into the tiles of a treemap, and by type, age, owner or tag."""

from dataclasses import replace

from fsarchive import sql
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.ui.browse.filters import CLASSES
from fsarchive.ui.browse.lists import Row, entries, records, totals
from fsarchive.ui.browse.view import View
from fsarchive.views import large, people
from fsarchive.views.directories import folder_totals
from fsarchive.views.sums import folders_above
from fsarchive.views.terms import AGES, UNKNOWN, Term

_OWN_FOLDERS = 6
# Of the deepest folder that holds all of a group's parents.
_COMMON_DEPTH = (
    "coalesce(list_position([pair[1] is distinct from pair[2] for pair in list_zip(string_split(min(prefix_of(parent)), '/'), "
    "string_split(max(prefix_of(parent)), '/'))], true) - 2, depth_of(min(parent)))"
)
_TILES = 1200  # what is smaller than one in this many parts of the whole gets no tile of its own
_SORTED_FILES = 2_000_000  # with more files than this, the small ones are not read, and stay grey. Users share a server, so get fewer


def tiles(view: View) -> Row:
    """The large folders and files, and in each of those folders the rest, summed by class."""
    state, place = view.state, view.place
    folder = totals(replace(view, filters={}))
    is_read = view.since is not None or (folder["total_files"] or 0) <= _SORTED_FILES // (
        8 if state.user else 1
    )
    if view.since is not None:
        leaves = _leaves(view)
        [(total,)] = state.fetch(f"select coalesce(sum(weight), 0) from {leaves}")
    else:
        total = (totals(view) if view.filters else folder)[view.size_column] or 0
    least = max(1, total // _TILES)
    if view.since is not None:
        above = f"(select *, unnest({folders_above('parent', place.path)}) as folder from {leaves})"
        folders = f"(select host, folder as path, sum(weight) as weight, true as complete from {above} group by all)"
    else:
        folders, leaves = _folders_and_leaves(view, least, with_small=is_read)
    query = sql.render(
        "ui/browse/tiles",
        folders=folders,
        leaves=leaves,
        least=least,
        limit=2 * _TILES,
        with_small=is_read,
        **{"class": _shown(view, _term(view).label("trait"))},
    )
    known = {"complete": folder["complete"], "is_sized": folder[view.size_column] is not None}
    return {"tiles": records(state, query), **known, **tag_keys(view)}


def _folders_and_leaves(view: View, least: int, *, with_small: bool) -> tuple[str, str]:
    """The share of a folder or file is never more than its own bytes, which filters and hard links only lessen."""
    state, top, total = view.state, view.place.path, view.size_column
    if with_small:
        span, leaves = view.place.span, _leaves(view)
    else:
        inside = large.beneath(state, top, total, least)
        span = inside._replace(ranges=(*spans.only(top).ranges, *inside.ranges))
        leaves = _leaves(view, f"{view.measure} >= {least}", inside)
    rows = f"from {folder_totals(state, span)} where {total} >= {least}"
    if view.filters and not with_small:
        rows += f" order by {total} desc, strlen(path), host, path limit {2 * _TILES}"
    shares = view.scope.sums.folder_shares(f"({rows})", view.measure)
    return f"(select host, path, bytes as weight, complete from {shares})", leaves


def tag_keys(view: View) -> Row:
    return {"tag_key": view.shown_tag, "tag_keys": view.tag_keys} if view.colour == "tag" else {}


def counts(view: View) -> str:
    """The files beneath a folder, counted by class."""
    return f"select {_shown(view, 'value')} as class, files, size from {by_class(view)} order by 3 desc, 1"


def by_class(view: View, term: Term | None = None) -> str:
    """A row for each `value` of a term, or else of the view's colour, with its `files` and their bytes as `size`."""
    if view.since is not None:
        return f"(select trait as value, count(*) as files, sum(weight)::bigint as size from {_leaves(view)} group by 1)"
    key = term or (view.shown_tag if view.colour == "tag" else _term(view))
    rows = view.scope.sums.by({"value": key}, "files", view.measure)
    return f"(select value, files, {view.measure} as size from {rows} where files > 0 or {view.measure} > 0)"


def mine(view: View) -> Row:
    """A user's own files: the folders that hold most of their bytes, and their ages."""
    uid = view.state.user and view.state.user.uid
    if uid is None or "uid" in view.state.columns.withheld:
        return {
            "places": [],
            "ages": [],
            "note": "Owners are secured here, so your own files cannot be picked out.",
        }
    own = replace(view, colour="age", since=None, filters={})
    leaves = f"(select * replace ({_term(own).label('trait')} as trait) from {_leaves(own, f'uid = {uid}')})"
    rows = records(
        view.state,
        sql.render("ui/browse/mine", leaves=leaves, common_depth=_COMMON_DEPTH, limit=_OWN_FOLDERS),
    )
    by_age = {row["trait"]: row for row in rows if row["path"] is None}
    return {
        "places": [row for row in rows if row["path"]],
        "ages": [by_age[age] for age in AGES if age in by_age],
    }


def _leaves(view: View, condition: str = "true", span: Span | None = None) -> str:
    """Each file with its weight, and the trait that decides its class. When comparing, each changed file."""
    span = span or spans.beneath(view.place.path)
    if view.since is not None:
        changed, _ = entries(view, span)
        return f"(select host, parent, path, abs(size_delta) as weight, trend as trait from ({changed}))"
    files = view.scope.sums.file_shares(f"(from {view.state.stored(span)} where {condition})", view.measure)
    if view.colour == "tag":
        files = view.tags.joined(files, [view.shown_tag], view.state.at)
    files = people.named(files, people.expressions(view.state, view.place.path, _term(view).columns))
    return f"(select host, parent, path_of(parent, name) as path, bytes as weight, {_term(view).of_entry} as trait from {files})"


def _term(view: View) -> Term:
    """For the trait of a leaf."""
    if view.since is not None or view.colour == "tag":
        return Term("tag0")
    return Term("null::varchar") if view.secured_for(view.colour) else CLASSES[view.colour]


def _shown(view: View, value: str) -> str:
    return f"coalesce({value}, '{'(no tag)' if view.colour == 'tag' else UNKNOWN}')"
