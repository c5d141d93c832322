"""The places that are meant by the paths given to `tag`."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from fsarchive import names
from fsarchive.errors import NotFoundError, UsageError
from fsarchive.output.result import Result
from fsarchive.query.places import Place, Typed, locate
from fsarchive.sources import addresses
from fsarchive.tables import spans
from fsarchive.views.state import State

_MOST_LINKS = 40  # in a row, as on Linux


def places(
    state: State, subject: Typed | Iterable[Typed] | Result, *, or_tagged: bool = False
) -> list[Place]:
    """A deleted folder can be tagged too, as it may still have to be billed.

    With `or_tagged`, `HOST:PATH` may also name a tagged folder whose sources have all been forgotten.
    """
    if isinstance(subject, Result):
        return _of_rows(state, subject)
    given = [subject] if isinstance(subject, str | bytes | os.PathLike) else list(subject)
    known = places_of(state, map(names.typed, given)) if len(given) > 1 else {}
    for host, paths in state.tags.folders(state.tags.periods).items() if or_tagged else ():
        known |= {f"{host}:{path}": Place(host, path) for path in paths}
    found = [known.get(names.typed(each)) or locate(state, each, ever=True) for each in given]
    targets = link_targets(state, found)
    for link, target in targets.items():
        if not target and not or_tagged:
            raise NotFoundError(names.printable(f"{link} is a link to something that is not in the archive"))
    return [
        place if or_tagged and state.tags.own(place.host or "", place.path) else targets.get(place) or place
        for place in found
    ]


def _of_rows(state: State, result: Result) -> list[Place]:
    """Each row stands for just its own path, even if that is a link, so that nothing else gets the tag."""
    if result.types.get("path") != "VARCHAR":
        raise UsageError(f"tag needs a result with the column path; this one has {', '.join(result.columns)}")
    its_host = "host::varchar" if "host" in result.columns else "null"
    rows = list(result.then(f"select distinct {its_host}, path from result order by all").rows())
    if not rows:
        return []
    for _, path in rows:
        if not (path or "").startswith("/"):
            raise UsageError(f"tag needs each row's whole path, and one has {path!r}")
    kinds = defaultdict[str, dict[str, str]](dict)
    versions = state.versions(spans.among(path for _, path in rows))
    for host, path, kind in state.fetch(
        f"select host, path, arg_max(kind, valid_from) from {versions} group by all"
    ):
        kinds[path][host] = kind

    def place(host: str | None, path: str) -> Place:
        if host is None and len(kinds[path]) > 1:
            hosts = ", ".join(sorted(kinds[path]))
            raise UsageError(names.printable(f"{path} is on several hosts ({hosts}); keep the column host"))
        host = host or next(iter(kinds[path]), None)
        if host in kinds[path]:
            return Place(host, path, kinds[path][host])
        return locate(state, path, host=host, ever=True)  # a folder above a source, or an error

    return [place(*row) for row in rows]


def places_of(state: State, typed: Iterable[str]) -> dict[str, Place]:
    """As `locate` finds each, but with one query for all that are written as they were recorded."""
    split = {text: addresses.split_place(text) for text in typed}
    hosts = defaultdict[str, dict[str, str]](dict)
    if paths := {path for _, path in split.values() if path.startswith("/")}:
        for host, path, kind in state.fetch(
            f"select host, path, kind from {state.entries(spans.among(paths))}"
        ):
            hosts[path][host] = kind
    found = {}
    for text, (named, path) in split.items():
        host = named or (next(iter(hosts[path])) if len(hosts[path]) == 1 else "")
        try:
            found[text] = (
                Place(host, path, hosts[path][host])
                if host in hosts[path]
                else locate(state, text, ever=True)
            )
        except NotFoundError:
            continue
    return found


def link_targets(state: State, given: Iterable[Place]) -> dict[Place, Place | None]:
    """Where each link among some places leads, as it was last recorded. A tag on the link itself would count nothing."""
    reached: dict[Place, Place | None] = {place: place for place in given if place.kind == "symlink"}
    for _ in range(_MOST_LINKS):
        links = {place for place in reached.values() if place and place.kind == "symlink"}
        if not links:
            return reached
        steps = _next_steps(state, links)
        reached = {link: steps.get(place) if place in links else place for link, place in reached.items()}
    return {link: place if place and place.kind != "symlink" else None for link, place in reached.items()}


def _next_steps(state: State, links: set[Place]) -> dict[Place | None, Place]:
    rows = state.versions(spans.among(link.path for link in links))
    query = f"select host, path, arg_max(link_target, valid_from) from {rows} where link_target <> '' group by all"
    typed = {
        Place(
            host, path, "symlink"
        ): f"{host}:{posixpath.normpath(posixpath.join(names.split(path)[0], target))}"
        for host, path, target in state.fetch(query)
    }
    found = places_of(state, typed.values())
    return {link: found[text] for link, text in typed.items() if text in found}
