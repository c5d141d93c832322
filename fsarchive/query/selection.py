"""Which entries `find` lists, and which files `grep` and `derive` read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fsarchive import names
from fsarchive.query.patterns import Given, Patterns, texts_of
from fsarchive.query.places import Place, Typed, concerned, followed, locate
from fsarchive.repository import settings
from fsarchive.sources import addresses
from fsarchive.sources.addresses import Address
from fsarchive.tables import spans
from fsarchive.views import members
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.filter import Filter
from fsarchive.views.state import State

if TYPE_CHECKING:
    from fsarchive.reading import Reading


@dataclass(frozen=True)
class Selection:
    """The files to read: those that `find` would list."""

    state: State
    place: Place
    kept: Filter
    patterns: Patterns = field(default_factory=Patterns)
    exclude: Sequence[str] = ()
    all_versions: bool = False
    servers: Sequence[Address] = ()  # those that the user named; no others are contacted
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    inside: bool = False  # also the members of containers

    @property
    def files(self) -> str:
        """SQL for rows of `keyed_files`. With `inside`, they also have `members.COLUMNS`, null for a real file."""
        state, span = self.state.on(self.place.host), self.place.span
        files = keyed_files(state, span, ever=self.all_versions)
        if self.inside:
            inner = f"from {members_in(state, self.place, self.all_versions)} where kind = 'file'"
            files = f"({inner})" if self.place.container else f"(from {files} union all by name {inner})"
        wanted = path_condition(state, self.place, self.patterns, self.exclude)
        rows = f"(from {files} where {wanted})"
        return self.kept.kept(rows, state, span, ever=self.all_versions, inside=self.inside)

    @property
    def containers(self) -> str | None:
        """SQL for the rows of `members.containers` that hold the members among the files."""
        if not self.inside:
            return None
        span = spans.only(self.place.container) if self.place.container else self.place.span
        return members.containers(self.state.on(self.place.host), span, ever=self.all_versions)

    def reading(self) -> "Reading":
        from fsarchive.reading import Reading

        state = concerned(self.state, self.place, ever=self.all_versions)
        return Reading(state, self.servers, self.storage_options)


def select(
    state: State,
    typed: Typed | None,
    host: str | None,
    kept: Filter,
    *,
    globs: Given = "*",
    exclude: str | Iterable[str] | None,
    all_versions: bool,
    storage_options: Mapping[str, Any] | None,
    inside: bool = False,
) -> Selection:
    """From what the user typed."""
    place = locate(state, typed, host=host, ever=all_versions, inside=True)
    if typed is not None and place.kind == "symlink":
        place = followed(state, typed)
    url = None if typed is None else addresses.parse(names.typed(typed))
    return Selection(
        state.withheld_as_null(*kept.stored_columns),
        place,
        kept,
        Patterns(texts_of(globs), place.path),
        settings.patterns(exclude or ()),
        all_versions,
        [url] if url else [],
        storage_options,
        place.container is not None or (inside and members.exist(state)),
    )


def members_in(state: State, place: Place, all_versions: bool) -> str:
    """A member that a later one replaced counts as an earlier version, and is found by its own path too."""
    is_one = place.container is not None and place.kind != "dir"
    return members.entries(
        state, place.span, ever=all_versions, replaced=all_versions or is_one, container=place.container
    )


def path_condition(state: State, place: Place, patterns: Patterns, exclude: Sequence[str]) -> str:
    """The entry matches, and is not excluded."""
    if not exclude:
        return patterns.condition()
    from fsarchive.query import exclusion

    return f"{patterns.condition()} and not {exclusion.condition(state, place, exclude)}"
