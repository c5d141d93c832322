"""What a browser tells of containers and their members."""

from dataclasses import replace

from fsarchive import names, sql
from fsarchive.output.result import Result
from fsarchive.query import listing
from fsarchive.tables import spans
from fsarchive.ui.browse.lists import PagedList, Row, order_of, records, with_nulls_for_secured
from fsarchive.ui.browse.view import View
from fsarchive.units import lines
from fsarchive.views import members

# Of a compressed container. In a larger one, it can take seconds to reach a member.
_QUICK_BYTES = 16 << 20


def children(view: View) -> PagedList:
    """The members directly in the view's place. They take no space on disk, so their sizes order them."""
    order = order_of(replace(view, measure="size"), "-size")
    shown = ("kind", "total_size", "total_files", "mtime", "owner", "name")
    parts = (_as_entries(view, listing.ls(view.state, view.opened)),)
    if view.offset:
        return PagedList(view.state, parts, order, shown)
    folder = totals(view)
    remarks = (
        folder.pop("note"),
        "Members are not compared." if view.since is not None else "",
        "The filters do not apply inside a container." if view.filters else "",
    )
    return PagedList(
        view.state,
        parts,
        order,
        shown,
        lambda: lines(remarks),
        folder,
        lambda: folder["dirs"] + folder["files"],
    )


def row(view: View) -> str:
    """A member as its folder lists it."""
    return _as_entries(view, listing.stat(view.state, view.located))


def _as_entries(view: View, described: Result) -> str:
    return sql.render("ui/browse/members", described=with_nulls_for_secured(view.state, described))


def totals(view: View) -> Row:
    """Of the members in the view's place, unpacked. `note` says why there may be more."""
    found = listing.stat(view.state, view.opened)
    columns = "dirs, files, total_dirs, total_files, total_size, complete, container, format"
    [folder] = records(view.state, f"select {columns} from ({with_nulls_for_secured(view.state, found)})")
    return folder | {"total_allocated": None, "note": found.note}


def summary(view: View) -> Row:
    """For a file that is a container, or is named like one: what it holds, or why that is not known."""
    if not view.member:
        found = members.on_the_way(view.state, view.place.path)
        if not found or not found[0].keys:
            return {"note": "This file is not known to be open to you."}
        if found[0].is_plain:
            return {"note": "None: this file is only named like a container."}
        if not found[0].is_computed:
            command = members.command(str(view.place), view.state.at)
            return {"note": "It was not looked into. To do that, run:", "command": names.printable(command)}
    return totals(view)


def mark(view: View, rows: list[Row]) -> None:
    """To each real file among the rows that was looked into, its `format` and `problem`."""
    files = {
        (row["host"], row["path"]): row for row in rows if row["kind"] == "file" and not row.get("container")
    }
    if not files or not members.exist(view.state):
        return
    found = members.containers(view.state, spans.among({path for _, path in files}))
    for host, path, its_format, error in view.state.fetch(f"select host, path, format, error from {found}"):
        if (host, path) in files:
            files[host, path].update(format=its_format, problem=error)


def is_slow_to_read(view: View) -> bool:
    """Whether much of a container may have to be unpacked, to reach this member."""
    if not view.container or not view.member:
        return False
    if not (view.container.format or "").startswith("tar.") and "/" not in (view.member.route or ""):
        return False
    file = view.state.entries(spans.only(view.container.path))
    return bool(view.state.fetch(f"select 1 from {file} where size > {_QUICK_BYTES}"))
