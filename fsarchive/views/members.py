"""The members of containers, as rows like those of entries. They are no entries, so no total or index sees them."""

import re
import shlex
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.containers.naming import IS_NAMED_CONTAINER
from fsarchive.tables import spans
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.times import to_datetime
from fsarchive.views import derived, member_rows
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.state import State

COLUMNS = member_rows.COLUMNS
_FEW = 32  # paths, each of which is worth a look-up of its own


class Container(NamedTuple):
    host: str
    path: str
    keys: list[str]  # under which its members may be stored; none if the reader may not read it
    format: str | None
    error: str | None
    is_computed: bool

    @property
    def is_plain(self) -> bool:
        """It is only named like a container."""
        return self.is_computed and not (self.format or self.error)


def exist(state: State) -> bool:
    """Whether any file was looked into. This reads nothing."""
    return derived.has_members(state)


def containers(state: State, span: Span = EVERYTHING, *, ever: bool = False) -> str:
    """The rows of `keyed_files` that are containers, or are named like one.

    They also have `format`, `error`, `is_computed` and `is_complete`.
    """
    stored = derived.stored_members(state)
    files = keyed_files(
        state, span, ever=ever, where=f"({IS_NAMED_CONTAINER} or {member_rows.may_be_opened(stored)})"
    )
    return _containers(files, stored)


def entries(
    state: State,
    span: Span = EVERYTHING,
    *,
    ever: bool = False,
    replaced: bool = False,
    container: str | None = None,
) -> str:
    """The members whose own paths lie in a span, with the columns of `keyed_files` and `COLUMNS`.

    One that a later member of its name replaced is left out, or with `replaced` is named NAME.~1~.
    Given the `container` that the span lies in, no others are looked for.
    """
    stored, masks, parts = derived.stored_members(state), member_rows.masks(state.columns), []
    above = on_the_way(state, container or span.top, ever=ever) if exist(state) else []
    for path in dict.fromkeys(each.path for each in above):
        versions = [each for each in above if each.path == path]
        its = _with_keys(stored, [key for each in versions for key in each.keys])
        files, near = keyed_files(state, spans.only(path), ever=ever), _near(versions, span)
        parts.append(member_rows.of(files, its, masks, replaced=replaced, where=near))
    has_others = not container and span.levels not in (0, 1)
    if has_others or not parts:
        beneath = spans.beneath(span.top, span.levels) if has_others else spans.NOTHING
        files = keyed_files(state, beneath, ever=ever, where=member_rows.may_be_opened(stored))
        parts.append(member_rows.of(files, stored, masks, replaced=replaced))
    return f"(from ({' union all '.join(f'from {part}' for part in parts)}) where {span.condition})"


def of(state: State, files: str, *, replaced: bool = False) -> str:
    """As `entries`, for the containers among some rows of `keyed_files`."""
    masks = member_rows.masks(state.columns)
    return member_rows.of(files, derived.stored_members(state), masks, replaced=replaced)


def on_the_way(state: State, path: str, *, ever: bool = False) -> list[Container]:
    """The `containers` at a path or above it, the deepest and newest first."""
    roots = [source.root for source in state.sources if names.within(path, source.root)]
    steps = names.steps(min(roots, key=len), path) if roots else []
    if not steps:
        return []
    ranges = tuple(spans.only(step).ranges[0] for step in steps)
    rows = state.stored(Span("/", ranges) if len(steps) <= _FEW else spans.among(steps), ever=ever)
    found = state.fetch_once(f"select distinct path_of(parent, name) from {rows} where kind = 'file'")
    return [each for (file,) in sorted(found, reverse=True) for each in _at(state, file, ever)]


def command(place: str | None, at: int | None = None, *, ever: bool = False) -> str:
    """The command that looks into the containers in a place, or in the whole archive."""
    words = ["fsarchive", "derive", "members", *([place] if place else [])]
    if at is not None:
        words += ["--at", to_datetime(at).isoformat()]
    return shlex.join([*words, "--all-versions"] if ever else words)


def _at(state: State, path: str, ever: bool) -> list[Container]:
    files = keyed_files(state, spans.only(path), ever=ever)
    keys = "[key for key in [digest, identity] if key is not null]"
    known = [key for (its,) in state.fetch_once(f"select {keys} from {files}") for key in its]
    rows = _containers(files, _with_keys(derived.stored_members(state), known))
    query = f"select host, path, {keys}, format, error, is_computed from {rows} order by valid_from desc"
    return [Container(*row) for row in state.fetch_once(query)]


def _containers(files: str, stored: str) -> str:
    columns = "value.format as format, is_computed and error is null as is_complete"
    wanted = f"position = 0 or error is not null or {IS_NAMED_CONTAINER}"
    rows = member_rows.opened(files, stored, every=True)
    return f"(select * exclude (position, value), {columns} from {rows} where {wanted})"


def _near(versions: list[Container], span: Span) -> str:
    """Passes the stored names that may be in a span, so that the others need not be made into paths."""
    container, conditions = versions[0].path, []
    if span.levels is not None:
        deepest = names.depth(span.top) - names.depth(container) + span.levels
        conditions.append(f"depth_of(member) < {deepest}")
    start = re.sub(r"\.~\d+~$", "", names.relative(span.top, container))
    has_own_names = all((each.format or "tar").startswith(("tar", "zip")) for each in versions)  # and no `.`
    if start and has_own_names:
        conditions.append(f"member ^@ {sql.literal(start)}")
    return " and ".join(conditions) or "true"


def _with_keys(stored: str, keys: list[str]) -> str:
    """With the keys spelt out, DuckDB skips the rows of other containers."""
    return f"(from {stored} where content in ({sql.literals(keys)}))"
