"""The fixed set of requests that the widgets and the web page make. Nothing is kept between two of them."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from fsarchive import names, sql, times
from fsarchive.errors import NotFoundError, UsageError
from fsarchive.output.result import Result
from fsarchive.query import hosts, moments
from fsarchive.query.moments import When
from fsarchive.query.places import Place, Typed, locate
from fsarchive.reports import tag_places, tagging
from fsarchive.repository.store import Store
from fsarchive.tables import spans
from fsarchive.ui.browse import (
    cold,
    containers,
    departed,
    details,
    insights,
    landing,
    lists,
    patches,
    shares,
    versions,
)
from fsarchive.ui.browse.captions import caption
from fsarchive.ui.browse.lists import PagedList, Row, records
from fsarchive.ui.browse.view import View, place_at
from fsarchive.units import lines
from fsarchive.views import members
from fsarchive.views.state import State

Asked = Mapping[str, object]
_OFFERED_SCANS = 500


def _scans(view: View) -> Row:
    """The scans that tell about the place, newest first, and the one to compare with by default."""
    state = view.everywhere.on(view.place.host).as_of(None)
    state = state.narrowed(lambda source: view.place.span.reaches(source.root))
    path = sql.literal(view.place.path)
    rows = records(state, sql.render("ui/browse/scans", limit=_OFFERED_SCANS, scans=state.scans(), path=path))
    past = [row for row in rows if times.from_datetime(row["scanned_at"]) <= (view.state.at or times.LATEST)]
    earlier = [row["previous"] for row in past if row["previous"]]
    chosen = {"at": view.state.at, "since": view.since}
    dated = {key: time and times.to_datetime(time) for key, time in chosen.items()}
    return {"rows": rows, "before": earlier[0] if earlier else None, **dated}


def _counts(view: View) -> Row:
    return {
        "folder": lists.totals(view),
        "rows": records(view.state, shares.counts(view)),
        **shares.tag_keys(view),
    }


def _start(view: View) -> Row:
    """Where to begin: the deepest folder that holds every source."""
    state = view.everywhere
    user: Row = {}
    if state.user:
        user = {"user": state.user.name, "is_stranger": state.user.uid is None}
        if state.user.uid is not None and not view.secured_for("owner"):
            user["owner"] = str(state.user.uid)  # the filter's value for their own files
    known = {"has_members": members.exist(state), "disks": _disks(state), **user}
    if len(state.hosts) != 1:
        return {"host": None, "path": "/", **known}
    return {
        "host": state.hosts[0],
        "path": os.path.commonpath([source.root for source in state.sources]),
        **known,
    }


def _disks(state: State) -> dict[str, str]:
    """Where each host begins, if its sources are whole volumes that are mounted below its root."""
    whole = {source.host for source in state.sources if source.whole_since}
    starts = (hosts.start(state, host) for host in sorted(whole) if not hosts.partly_scanned(state, host))
    return {str(start._replace(path="/")): str(start) for start in starts if start.path != "/"}


def _children(view: View) -> PagedList:
    return containers.children(view) if view.container else lists.children(view)


# A new list also needs a caption, a line in lists.js, columns in columns.js, and its name in app.js and kinds.py.
_LISTS: dict[str, Callable[[View], PagedList]] = {
    "tree": _children,
    "search": lists.hits,
    "deleted": lists.deleted,
    "changes": lists.changes,
    "duplicates": lists.twins,
    "cold": cold.folders,
}
_OTHERS: dict[str, Callable[[View], Row]] = {
    "start": _start,
    "landing": landing.landing,
    "scans": _scans,
    "counts": _counts,
    "tiles": shares.tiles,
    "bars": insights.bars,
    "charts": insights.charts,
    "formats": insights.formats,
    "over_time": insights.over_time,
    "mine": shares.mine,
    "row": details.row,
    "attributes": details.attributes,
    "values": details.values,
    "versions": versions.listed,
    "growth": details.growth,
    "copies": details.copies,
    "preview": details.preview,
    "patch": patches.lines,
    "members": containers.summary,
    "lost": departed.fates,
}
# Members count in none of these. In a container, they answer for the folder that holds it.
_OF_FOLDERS = ("deleted", "changes", "duplicates", "cold", "counts", "tiles", "bars", "formats", "over_time")
# For a closed folder these come out empty, which would pass for "nothing is here".
_OF_CONTENTS = (*_LISTS, *_OF_FOLDERS)


def _list(request: str, view: View, asked: Asked) -> PagedList:
    """One that the filters do not narrow says so, as does one of another folder."""
    remarks = []
    if request in _OF_FOLDERS and view.container:
        view = view.outside
        remarks.append(names.printable(f"This list is of {view.place}, which holds the container."))
    if asked.get("filters") and (view.since is not None or request == "duplicates"):
        where = "to duplicates" if view.since is None else "while scans are compared"
        remarks.append(f"The filters do not apply {where}.")
    found = _LISTS[request](view)
    return replace(found, note=lambda: lines([*remarks, found.note()]))


def _other(request: str, view: View) -> Row:
    if request in _OF_FOLDERS and view.container:
        return _OTHERS[request](view.outside) | {"outside": str(view.outside.place)}
    return _OTHERS[request](view)


def _start_at_disks(view: View, rows: list[Row]) -> None:
    """Such a host's row stands for its mount point."""
    disks = _disks(view.everywhere.as_of(None))
    for row in rows:
        if start := disks.get(f"{row['host']}:/"):
            disk = replace(view, place=place_at(start))
            row.update(path=disk.place.path, is_host=True)
            for totals in records(
                disk.state, f"select total_dirs from {disk.directories(spans.only(row['path']))}"
            ):
                row.update(totals)


def _add_tags(view: View, rows: list[Row]) -> None:
    """To each row, the tags that are on its own path."""
    at = view.state.at
    for row in rows:
        if not row.get("container") and (own := view.tags.own(row["host"], row["path"], at)):
            row["tags"] = list(own.items())


class Requests:
    """Answers one reader, each time from the latest commit."""

    def __init__(self, store: Store, state: Callable[[], State]) -> None:
        self.store, self._state = store, state

    def answer(self, request: str, asked: Asked, zone: str | None = None) -> Row:
        """Plain JSON. Its `stamp` changes when the archive does, so that pages of two commits are never mixed.

        Times in its notes and errors are in the web browser's `zone`.
        """
        with times.shown_in(zone):
            return self._answer(request, asked)

    def _answer(self, request: str, asked: Asked) -> Row:
        if request not in _LISTS and request not in _OTHERS:
            raise UsageError(f"there is no request '{request}'; choose from {', '.join([*_LISTS, *_OTHERS])}")
        view = View.of(self._state(), asked)
        found = _list(request, view, asked).page(view.offset) if request in _LISTS else _other(request, view)
        if request == "tree" and not view.place.host:
            _start_at_disks(view, found["rows"])
        if request in (*_LISTS, "row"):
            _add_tags(view, found["rows"])
        if request in ("tree", "search", "row") and view.since is None:
            containers.mark(view, found["rows"])
        if request in _OF_CONTENTS and view.is_closed:
            found["is_closed"] = True
        return {key: _plain(value) for key, value in found.items()} | {"stamp": _stamp(view.everywhere)}

    def result(self, request: str, asked: Asked) -> Result:
        """The whole of a list, or the counts."""
        view = View.of(self._state(), asked)
        if request == "counts":
            view = view.outside
            folder = lists.children(view)
            return Result.of(view.state, shares.counts(view), explain=lambda _: folder.note())
        if request not in _LISTS:
            raise UsageError(f"there is no list '{request}'; choose from counts, {', '.join(_LISTS)}")
        return _list(request, view, asked).result()

    def caption(self, request: str, asked: Asked) -> str:
        """What a list is of, and of which scan."""
        view = View.of(self._state(), asked)
        return caption(request, view, _scans(view)["rows"])

    def tags(self, asked: Asked) -> Result:
        """The tags in a place, and those that it inherits."""
        view = View.of(self._state(), asked)
        return tagging.listed(view.everywhere, view.place)

    def open_file(self, asked: Asked) -> tuple[str, io.BufferedReader]:
        """A stored file's name and bytes."""
        from fsarchive.query import stored

        view = versions.pinned(View.of(self._state(), asked))
        if not details.present(view):  # it must not pass for a folder
            raise view.missing()
        return names.split(view.place.path)[1], stored.open_file(view.everywhere, view.located)

    def stamp(self) -> str:
        return _stamp(self._state())

    def locate(self, typed: Typed) -> Place:
        """A place as a user typed it, at whatever time it existed."""
        state = self._state()
        return hosts.meant(state, typed, locate(state, typed, ever=True, inside=True))

    def opens(self, place: Place) -> bool:
        """Whether it is a folder or, at any time, was a container that was looked into."""
        state = self._state().on(place.host)
        if place.kind != "file" or not members.exist(state):
            return place.kind == "dir"
        if place.container:
            rows = members.entries(state, spans.only(place.path), ever=True)
            return bool(state.fetch(f"select 1 from {rows} where format is not null limit 1"))
        versions = members.on_the_way(state, place.path, ever=True)
        return any(each.path == place.path and each.is_computed and not each.is_plain for each in versions)

    def locate_all(self, places: Iterable[Typed]) -> list[Place]:
        typed = list(map(names.typed, places))
        known = tag_places.places_of(self._state(), typed)
        found = [known.get(text) or locate(self._state(), text, ever=True, inside=True) for text in typed]
        for place in found:
            if place.container:
                why = f"{place} lies inside a container, so it cannot be checked or tagged; check {place.container}"
                raise UsageError(names.printable(why))
        return found

    def unrecorded(self, addresses: Iterable[str]) -> set[str]:
        """Those of the front end's places that the archive has in no version."""
        state, asked = self._state(), set(addresses)
        found = tag_places.places_of(state, asked)
        for address in asked - found.keys():
            with suppress(NotFoundError):
                found[address] = locate(state, address, ever=True, inside=True)
        # For a forgotten link, `locate` finds its target.
        return asked - {f"{place.host}:{place.path}" for place in found.values()}

    def moment(self, when: When, place: Typed | None = None) -> str:
        """A scan's id, or else an exact time: an age would mean another time with each request."""
        state = self._state()
        of = self.locate(place) if place and moments.is_previous(when) else None
        time = moments.travel(state, when, of).at or 0
        query = f"select id from {state.run_log()} where scanned_at = {sql.timestamp(time)} and status in {sql.RETAINED}"
        ids = sorted(scan for (scan,) in state.fetch(query))
        typed = str(getattr(when, "id", when))
        return next(
            (scan for scan in ids if scan.startswith(typed)),
            times.to_datetime(time).astimezone().isoformat(" "),
        )


def _stamp(state: State) -> str:
    """From what this reader sees, so that it tells nothing about other commits."""
    seen = [
        (s.id, s.head, s.scanned_at if state.user else [file.sha256 for file in s.files()])
        for s in state.sources
    ]
    taggings = state.fetch(f"select count(*) from {state.taggings()}") if state.user else state.taggings()
    tables = [table.key if state.user else table for catalog in state.catalogs for table in catalog.declared]
    return hashlib.sha256(repr((seen, taggings, tables)).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """Times become milliseconds since 1970."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return times.from_datetime(value) // 1000 if isinstance(value, datetime) else value
