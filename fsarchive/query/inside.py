"""`ls` and `stat` in a container, and the notes on what is not known of containers."""

from collections.abc import Iterator

from fsarchive import names, sql
from fsarchive.output.result import Result
from fsarchive.query.notes import on_values_of_members
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.units import counted, lines
from fsarchive.views import members, script
from fsarchive.views.filter import Filter
from fsarchive.views.state import State

_COUNTS = ("dirs", "files", "total_dirs", "total_files")


def listing(state: State, place: Place, *, of_children: bool, shown: tuple[str, ...]) -> Result:
    state = state.on(place.host)
    gaps = why_incomplete(state, place)
    query = sql.render(
        "query/described_members",
        entries=_members(state, place, spans.children(place.path)) if of_children else _own_row(state, place),
        beneath=_members(state, place, place.span if place.kind == "dir" else spans.NOTHING),
        depth=names.depth(place.path) + of_children,
        counts=", ".join(f"if(kind = 'dir', coalesce(t.{n}, 0), null)::bigint as {n}" for n in _COUNTS),
        is_complete=not gaps,
        hidden=f"{script.INTERNAL}, {script.VERSION_ONLY}",
        members=sql.listed(members.COLUMNS),
    )
    return Result.of(state, state.columns.without_withheld(query), shown=shown, explain=lambda _: lines(gaps))


def container_notes(state: State, place: Place, kept: Filter, *, ever: bool = False) -> Iterator[str]:
    """For an answer that takes in the members in a place: the containers that may hold more."""
    state = state.on(place.host)
    yield from on_values_of_members(state, place, kept, ever=ever)
    if place.container:
        yield from why_incomplete(state, place, ever=ever)
    else:
        yield from _unlisted(state, place, ever)
    problem = "format is not null and problem is not null"
    inner = f"select path from {_members(state, place, place.span, ever=ever)} where {problem}"
    if not place.container:
        inner += f" union select path from {members.containers(state, place.span, ever=ever)} where error is not null"
    [(count, first)] = state.fetch(f"select count(distinct path), min(path) from ({inner})")
    if count:
        yield names.printable(
            f"Incomplete: {counted(count, 'container')}, such as {first}. `fsarchive ls` says why, with a / at the end."
        )


def _members(state: State, place: Place, span: Span, **options: bool) -> str:
    return members.entries(state, span, container=place.container, **options)


def _unlisted(state: State, place: Place, ever: bool) -> Iterator[str]:
    rows = f"{members.containers(state, place.span, ever=ever)} where not is_computed"
    [(unlisted, closed)] = state.fetch(f"select count(content), count(*) - count(content) from {rows}")
    if unlisted:
        command = members.command(str(place) if place.host else None, state.at, ever=ever)
        yield names.printable(f"Not looked into: {counted(unlisted, 'container')}. Run: {command}")
    if closed:
        yield f"Not looked into: {counted(closed, 'container')} not known to be open to you."


def why_incomplete(state: State, place: Place, *, ever: bool = False) -> list[str]:
    """Why the containers around a place in one may hold more than is listed."""
    outer = place.container or place.path
    found = [(each.path, each.error) for each in members.on_the_way(state, outer, ever=ever) if each.error]
    if steps := names.steps(outer, place.path):
        rows = _members(state, place, spans.subtree(steps[0]), ever=ever, replaced=True)
        wanted = f"format is not null and problem is not null and path in ({sql.literals(steps)})"
        found += state.fetch(f"select path, problem from {rows} where {wanted}")
    return [names.printable(f"The list of {path} is incomplete: {why}") for path, why in dict.fromkeys(found)]


def _own_row(state: State, place: Place) -> str:
    """A container that is opened as a folder has the attributes of its file."""
    rows = _members(state, place, spans.only(place.path), replaced=True)
    if place.path == place.container:
        file = members.containers(state, spans.only(place.path))
        own = f"select * exclude (is_computed, is_complete), path as container, error as problem from {file}"
        rows = f"(from (from {rows} limit 0) union all by name {own})"
    return f"(select * replace ({sql.literal(place.kind)} as kind) from {rows})"
