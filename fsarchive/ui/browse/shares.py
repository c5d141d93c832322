"""How a folder's bytes divide: into the tiles of a treemap, and by type, age, owner or tag."""

from dataclasses import replace

from fsarchive import sql
from fsarchive.query import ages
from fsarchive.tables import spans
from fsarchive.ui.browse import classes, filtered
from fsarchive.ui.browse.lists import Row, entries, records, totals
from fsarchive.ui.browse.view import View
from fsarchive.views.tags import value_sql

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
    state, place, leaves = view.state, view.place, _leaves(view)
    folder = totals(replace(view, filters={}))
    is_read = view.since is not None or (folder["total_files"] or 0) <= _SORTED_FILES // (
        8 if state.user else 1
    )
    weighed = f"({sql.render('ui/browse/weighed_folders', leaves=leaves, top=sql.literal(place.path))})"
    if view.since is not None:
        [(total,)] = state.fetch(f"select coalesce(sum(weight), 0) from {leaves}")
    else:
        total = (totals(view) if view.filters else folder)[view.size_column] or 0
    least = max(1, total // _TILES)
    if view.since is not None:
        folders = weighed
    elif view.filters and is_read:
        folders = f"(select host, path, weight, d.complete from {weighed} join {state.directories(place.span)} d using (host, path))"
    else:
        # A folder is no larger with filters than without.
        largest = f"where {view.size_column} >= {least} order by {view.size_column} desc, strlen(path), host, path limit {2 * _TILES}"
        rows = filtered.directories(view, place.span, largest if view.filters else "")
        folders = f"(select host, path, {view.size_column} as weight, complete from {rows})"
    query = sql.render(
        "ui/browse/tiles",
        folders=folders,
        leaves=leaves,
        least=least,
        limit=2 * _TILES,
        with_small=is_read,
        **{"class": _class(view)},
    )
    return {"tiles": records(state, query), "complete": folder["complete"], **tag_keys(view)}


def tag_keys(view: View) -> Row:
    return {"tag_key": view.shown_tag, "tag_keys": view.tag_keys} if view.colour == "tag" else {}


def counts(view: View) -> str:
    """The files beneath a folder, counted by class."""
    amounts = "sum(files)::bigint as files, sum(weight)::bigint as size"
    return f"select {_class(view)} as class, {amounts} from ({traits(view)}) group by 1 order by 3 desc, 1"


def traits(view: View) -> str:
    """Rows of a `trait`, with the number and the `weight` of its `files`."""
    if view.since is not None:
        return f"select trait, count(*) as files, sum(weight) as weight from {_leaves(view)} group by trait"
    if view.colour == "tag":
        values = view.tags.values(view.shown_tag, view.state.at)
        tagged = sql.rows(
            dict.fromkeys(("host", "folder", "trait"), "VARCHAR"),
            (
                {"host": host, "folder": path, "trait": value}
                for host, its in values.items()
                for path, value in its.items()
            ),
        )
        rows = f"{filtered.summed(view, view.place.path, {}, values)} left join {tagged} using (host, folder)"
    else:
        rows = filtered.summed(view, view.place.path, {"trait": classes.TRAITS[view.colour]})
    return f"select trait, count as files, {view.measure} as weight from {rows}"


def mine(view: View) -> Row:
    """A user's own files: the folders that hold most of their bytes, and their ages."""
    uid = view.state.user and view.state.user.account.uid
    if uid is None or "uid" in view.state.columns.withheld:
        return {
            "places": [],
            "ages": [],
            "note": "Owners are secured here, so your own files cannot be picked out.",
        }
    leaves = _leaves(replace(view, colour="age", since=None), f"uid = {uid}")
    rows = records(
        view.state,
        sql.render("ui/browse/mine", leaves=leaves, common_depth=_COMMON_DEPTH, limit=_OWN_FOLDERS),
    )
    by_age = {row["trait"]: row for row in rows if row["path"] is None}
    return {
        "places": [row for row in rows if row["path"]],
        "ages": [by_age[age] for age in ages.CLASSES if age in by_age],
    }


def _leaves(view: View, condition: str = "true") -> str:
    """Each file with its weight, and the trait that decides its class. When comparing, each changed file."""
    span = spans.beneath(view.place.path)
    if view.since is not None:
        changed, _ = entries(view, span)
        return f"(select host, parent, path, abs(size_delta) as weight, trend as trait from ({changed}))"
    if view.colour == "tag":
        trait = f"({value_sql(view.tags.values(view.shown_tag, view.state.at))})::varchar"
    else:
        trait = classes.of_entry(view.colour)
    return (
        f"(select host, parent, path_of(parent, name) as path, {view.measure} as weight, {trait} as trait "
        f"from {view.state.stored(span)} where kind <> 'dir' and {condition} and {filtered.condition(view)})"
    )


def _class(view: View) -> str:
    if view.since is not None:
        return "trait"
    return f"coalesce({classes.named(view.colour)}, '{'(no tag)' if view.colour == 'tag' else 'unknown'}')"
