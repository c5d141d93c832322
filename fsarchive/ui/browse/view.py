"""What a browser is looking at. Its requests hold these few values, and never SQL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from fsarchive import names
from fsarchive.errors import AccessError, NotFoundError, UsageError
from fsarchive.query import moments, zips
from fsarchive.query.places import Place
from fsarchive.reports.report import Scope
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import format_time
from fsarchive.ui.browse.filters import Filters, as_filter, as_name, parse
from fsarchive.views import members
from fsarchive.views.directories import folder_totals
from fsarchive.views.members import Container
from fsarchive.views.state import State
from fsarchive.views.tags import Tags

_COLUMNS = ("name", "path", "size", "change", "files", "dirs", "mtime", "owner")
# The first of each is the default. The empty sort leaves each list in its most telling order.
CHOICES = {
    "measure": ("size", "allocated"),
    "colour": ("type", "age", "owner", "tag"),
    "sort": ("", *_COLUMNS, *(f"-{column}" for column in _COLUMNS)),
}
# The stored columns without which a class is not known.
_NEEDS = {"age": ("mtime", "atime"), "owner": ("owner",)}
_KEYS = (
    *("place", "version", "at", "since", "search", "inside", "offset", "filters", "tag_key", "older_than"),
    "from_version",
    *CHOICES,
)
_ADDRESS = re.compile(r"(.+?)(?<!:):(/(?!/).*)", re.DOTALL)  # a host may have '://' or '::/' in it


class Member(NamedTuple):
    kind: str
    format: str | None
    route: str | None


@dataclass(frozen=True)
class View:
    everywhere: State
    place: Place
    since: int | None
    search: str
    inside: bool  # whether the search takes in members
    offset: int
    measure: str
    colour: str
    sort: str
    filters: Filters  # none while comparing: a file can enter a class without changing
    tag_key: str
    older_than: str
    version: str  # of the place, for its attributes and its bytes
    from_version: str  # that a diff compares it with

    @staticmethod
    def of(state: State, asked: Mapping[str, object]) -> "View":
        if unknown := asked.keys() - set(_KEYS):
            raise UsageError(f"a request has no '{min(unknown)}'; it takes {', '.join(_KEYS)}")
        text = {key: "" if asked.get(key) is None else as_name(key, str(asked[key])) for key in _KEYS}
        if not re.fullmatch(r"[0-9]{0,12}", text["offset"]):
            raise UsageError(f"the offset must be a number of rows, not '{text['offset']}'")
        if text["inside"] not in ("", "yes"):
            raise UsageError(f"inside is yes or empty, not '{text['inside']}'")
        state = moments.travel(state, text["at"] or None, place_at(text["place"]))
        since = moments.resolve(state, text["since"] or None, place_at(text["place"]))
        if since is not None and state.at is not None and since > state.at:
            raise UsageError(f"cannot compare from {format_time(since)} back to {format_time(state.at)}")
        chosen = {key: choose(key, text[key]) for key in CHOICES}
        filters = parse(text["filters"])
        return View(
            state,
            place_at(text["place"]),
            since,
            text["search"],
            text["inside"] == "yes",
            int(text["offset"] or 0),
            filters=filters if since is None else {},
            tag_key=text["tag_key"],
            older_than=text["older_than"] or "1y",
            version=text["version"],
            from_version=text["from_version"],
            **chosen,
        )

    @cached_property
    def state(self) -> State:
        """The sources that count for the place."""
        return zips.counting(self.everywhere, self.place).on(self.place.host)

    @cached_property
    def container(self) -> Container | None:
        """The real file that the place is or lies in, if it was looked into and the reader may read it."""
        if not self.place.host or not members.exist(self.state):
            return None
        found = members.on_the_way(self.state, self.place.path)
        container = next((each for each in found if each.is_computed and not each.is_plain), None)
        # In a bucket a folder may share its path, and then stands for it.
        if container and self.state.fetch_once(
            f"select 1 from {folder_totals(self.state, spans.only(container.path))}"
        ):
            return None
        return container

    @cached_property
    def member(self) -> Member | None:
        """A place that lies in a container must be one of its members."""
        if not self.container or self.container.path == self.place.path:
            return None
        rows = members.entries(self.state, spans.only(self.place.path), replaced=True)
        for found in self.state.fetch_once(f"select kind, format, route from {rows}"):
            return Member(*found)
        raise self.missing()

    @property
    def located(self) -> Place:
        """The place as queries take it: that of a member names its container."""
        if self.container and self.member:
            return self.place._replace(kind=self.member.kind, container=self.container.path)
        return self.place

    @property
    def opened(self) -> Place:
        """A container, or a folder in one, as what it holds."""
        if not self.container or (self.member and self.member.kind != "dir" and not self.member.format):
            raise self.missing()
        return self.place._replace(kind="dir", container=self.container.path)

    @property
    def outside(self) -> "View":
        """Of the folder that holds the container in view, if there is one."""
        if not self.container:
            return self
        return replace(self, place=Place(self.place.host, names.split(self.container.path)[0]))

    @property
    def is_closed(self) -> bool:
        """Whether the place is a folder that the user may not open."""
        if not self.state.user or not self.place.host:
            return False
        folder = folder_totals(self.state, spans.only(self.place.path))
        return bool(self.state.fetch_once(f"select 1 from {folder} where closed"))

    @property
    def unfiltered(self) -> "View":
        """Nor compared."""
        return replace(self, filters={}, since=None)

    @cached_property
    def scope(self) -> Scope:
        for by in self.filters:
            if column := self.secured_for(by):
                raise AccessError(f"the column {column} is secured, so you cannot filter by {by}")
        return Scope(self.everywhere, self.place, as_filter(self.filters))

    def secured_for(self, by: str) -> str | None:
        return next((name for name in _NEEDS.get(by, ()) if name in self.everywhere.columns.withheld), None)

    def kept_files(self, entries: str, span: Span, *, ever: bool = False, inside: bool = False) -> str:
        """With any filter, no folder is among them."""
        if not self.filters:
            return entries
        return self.scope.filter.kept(
            f"(from {entries} where kind <> 'dir')", self.state, span, self.tags, ever, inside=inside
        )

    def directories(self, span: Span) -> str:
        rows = folder_totals(self.state, span)
        return self.scope.sums.directories(rows) if self.filters else rows

    @cached_property
    def tags(self) -> Tags:
        return self.state.tags

    @cached_property
    def tag_keys(self) -> list[str]:
        """Those in use on this host, the most used first."""
        values = {key: self.tags.values(key, self.state.at) for key in self.tags.periods}
        uses = {key: sum(len(its.get(host, ())) for host in self.state.hosts) for key, its in values.items()}
        return sorted(filter(uses.get, uses), key=lambda key: (-uses[key], key))

    @property
    def shown_tag(self) -> str:
        """The key to colour and chart by, or '' if there is none."""
        return self.tags.spelt(self.tag_key) or next(iter(self.tag_keys), "")

    @property
    def size_column(self) -> str:
        return f"total_{self.measure}"

    def missing(self) -> NotFoundError:
        for each in members.on_the_way(self.state, self.place.path):
            if each.keys and not each.is_computed:
                file = f"{each.host}:{each.path}"
                return NotFoundError(
                    f"{file} was not looked into; run: {members.command(file, self.state.at)}"
                )
        when = "now" if self.state.at is None else f"as of {format_time(self.state.at)}"
        return NotFoundError(f"{self.place} is not in the archive {when}")


def choose(key: str, value: str) -> str:
    if value and value not in CHOICES[key]:
        raise UsageError(f"{key} is one of {', '.join(filter(None, CHOICES[key]))}, not '{value}'")
    return value or CHOICES[key][0]


def place_at(text: str) -> Place:
    """`HOST:/PATH`, or '' for the whole archive. Unlike a typed place, it is never looked up on this machine."""
    if not text:
        return Place(None, "/")
    if not (match := _ADDRESS.fullmatch(text)):
        raise UsageError(f"'{text}' is not a place; write it as HOST:/PATH")
    return Place(match[1], match[2].rstrip("/") or "/")
