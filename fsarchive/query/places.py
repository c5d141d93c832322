"""From what a user typed to a host and a stored path."""

import os
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.errors import NotFoundError, NotReadableError, UsageError, option
from fsarchive.mounted import Disks
from fsarchive.posix import identity
from fsarchive.posix.spelling import true_path
from fsarchive.repository.catalog import Source
from fsarchive.repository.owners import Owners
from fsarchive.sources import addresses
from fsarchive.tables import spans
from fsarchive.tables.spans import Span
from fsarchive.times import format_time
from fsarchive.units import first_few
from fsarchive.views import members, moves
from fsarchive.views.directories import folder_totals
from fsarchive.views.state import State

Typed = str | bytes | os.PathLike[str]
_WHO_LOOKS_INSIDE = "only ls, stat, cat, find, grep, derive and compare take such a path"


class Place(NamedTuple):
    host: str | None  # None: every host
    path: str
    kind: str = "dir"
    # The real file, if the place is one of its members, or is that file opened as a folder.
    container: str | None = None
    is_host: bool = False  # it was typed as `HOST:`, and stands for that host's disks; see `hosts`

    def __str__(self) -> str:
        slash = "/" if self.path == self.container else ""
        return f"{self.host}:{self.path}{slash}" if self.host else "the archive"

    @property
    def span(self) -> Span:
        """In a container, a folder stands for what it holds, and a file for itself alone."""
        if self.container is None:
            return spans.subtree(self.path)
        return spans.beneath(self.path) if self.kind == "dir" else spans.only(self.path)


def followed(state: State, typed: Typed, *, inside: bool = False) -> Place:
    """As `locate`, but a link on this machine stands for what it leads to, if the archive has that."""
    place = locate(state, typed, inside=inside)
    if place.kind == "symlink" and not place.container and os.path.islink(link := names.decode(place.path)):
        with suppress(NotFoundError):
            return locate(state, os.path.realpath(link))
    return place


def locate(
    state: State, typed: Typed | None, *, host: str | None = None, ever: bool = False, inside: bool = False
) -> Place:
    """Find a place that exists at the state's time or, with `ever`, at any time.

    No place means all of `host`, or of the archive. With `inside`, it may be a member of a container, and
    `raw.tar.gz/` is the container as a folder.
    """
    text = "/" if typed is None else names.typed(typed)
    if not text or "\0" in text:
        raise UsageError("the place is empty, or holds a NUL character")
    named, path = addresses.split_place(text)
    if named and host and named != host:
        raise UsageError(f"{addresses.public(text)} names one host, and {option('host')} another ({host})")
    host = named or (host and (addresses.split_place(host)[0] or host))
    if named and host not in state.hosts:  # a URL that was scanned under another host name
        host = next((source.host for source in state.sources if source.url == named), host)
    if host and host not in state.hosts:
        raise NotFoundError(f"the archive has no host {host}; {_hosts(state)}")
    if typed is None:
        return Place(host, "/")
    is_remote = named and addresses.parse(text)  # then this machine's links and folders mean nothing
    spellings = list(dict.fromkeys([path, *accent_forms(path)] if is_remote else _spellings(path, typed)))
    search = partial(_search, state, host, spellings, None if is_remote else path)
    is_opened = text.endswith(("/", "/."))
    if found := search(partial(_matches, ever=ever)):
        place = Place(*found)
        if not (is_opened and place.kind == "file"):
            return place
        return _opened(state, place, ever) if inside else _unopened(state, place, ever)
    if found := search(partial(_containers_above, ever=ever)):
        place = Place(found[0], found[1], container=found[2])
        if not inside:
            raise NotFoundError(
                f"{place} would lie inside the container {place.container}; {_WHO_LOOKS_INSIDE}"
            )
        return _member(state, place, ever, is_opened)
    if not named and (meant := _meant_host(state, text)):
        raise NotFoundError(f"no path {text} is in the archive; for the host of that name, write {meant}")
    # A link's target may be hidden from the user.
    asked = os.path.abspath(path) if state.user and not is_remote else spellings[0]
    raise NotFoundError(_not_found(state.on(host), (f"{host}:" if host else "") + asked, asked, ever))


def locate_ever_or_unfinished(state: State, typed: Typed) -> Place:
    """A place that the archive has recorded at any time, or of which an unfinished run may have stored bytes."""
    try:
        return locate(state, typed, ever=True)
    except NotFoundError:
        named, path = addresses.split_place(names.typed(typed))
        hosts = (
            [named]
            if named
            else [identity.host_name(), *(host for c in state.catalogs for host, _ in c.unfinished)]
        )
        for host, spelling in product(hosts, list(_spellings(path, typed))):
            if any(catalog.unfinished_at(host, spelling) for catalog in state.catalogs):
                return Place(host, spelling)
        raise


def _search(
    state: State,
    host: str | None,
    spellings: Sequence[str],
    local: str | None,
    match: Callable[[State, str], dict[str, str]],
) -> tuple[str, str, str] | None:
    """The first host and path for which `match` gives something, and that. `local` is a path of this machine."""
    here = identity.host_name()
    for hosts in ([host],) if host else ([here], [other for other in state.hosts if other != here]):
        for spelling in spellings:
            found = match(state.on(*hosts), spelling) if hosts else {}
            if len(found) > 1:
                raise UsageError(
                    f"{spelling} is on several hosts: {', '.join(found)}. Write it as HOST:{spelling}"
                )
            for found_host, value in found.items():
                return found_host, spelling, value
    # The archive may have it in another spelling, or at another mount point.
    for known in Disks(state.on(host)).recorded(_true(local)) if local is not None else ():
        for found_host, value in match(state.on(known.source.host), known.path).items():
            return found_host, known.path, value
    return None


def container_of(state: State, host: str, path: str, *, ever: bool = False) -> str | None:
    """The real container that a stored path is, or lies in."""
    found = members.on_the_way(state.on(host), path, ever=ever)
    return next((each.path for each in found if not each.is_plain), None)


def _containers_above(state: State, path: str, ever: bool) -> dict[str, str]:
    found = members.on_the_way(state.withheld_as_null(), names.split(path)[0] or "/", ever=ever)
    return {each.host: each.path for each in reversed(found) if not each.is_plain}


def _opened(state: State, file: Place, ever: bool) -> Place:
    """A file that was typed with a slash at its end. If it is no container, the slash means nothing."""
    found = members.on_the_way(state.on(file.host), file.path, ever=ever)
    if all(each.path != file.path or each.is_plain for each in found):
        return file
    place = Place(file.host, file.path, "dir", file.path)
    _listed_versions(state, place, ever)
    return place


def _unopened(state: State, file: Place, ever: bool) -> Place:
    """Once a container has members, a slash after it means those. They must not be mistaken for the file."""
    state = state.on(file.host).withheld_as_null()
    found = members.on_the_way(state, file.path, ever=ever) if members.exist(state) else []
    if any(each.path == file.path and each.format for each in found):
        raise UsageError(
            f"{file}/ means what is inside the container, and {_WHO_LOOKS_INSIDE}; for the file, leave out the slash"
        )
    return file


def _member(state: State, place: Place, ever: bool, is_opened: bool) -> Place:
    versions = _listed_versions(state, place, ever)
    rows = members.entries(
        state.on(place.host), spans.only(place.path), ever=ever, replaced=True, container=place.container
    )
    for kind, its_format in state.fetch(f"select kind, format from {rows} order by valid_from desc limit 1"):
        opens = is_opened and (its_format or _has_members(state, place, ever))
        return place._replace(kind="dir" if opens else kind)
    why = f", as far as that could be read: {versions[0].error}" if versions[0].error else ""
    raise NotFoundError(names.printable(f"{place} is not in {place.container}{why}"))


def _has_members(state: State, place: Place, ever: bool) -> bool:
    """A container may use the name of a file or link for a folder too."""
    rows = members.entries(
        state.on(place.host), spans.children(place.path), ever=ever, container=place.container
    )
    return bool(state.fetch(f"select 1 from {rows} limit 1"))


def _listed_versions(state: State, place: Place, ever: bool) -> list[members.Container]:
    """The versions of a place's container that were looked into. It is an error if there are none."""
    found = members.on_the_way(state.on(place.host), place.container or "/", ever=ever)
    versions = [each for each in found if each.path == place.container]
    if listed := [each for each in versions if each.is_computed]:
        return listed
    file = f"{place.host}:{place.container}"
    if state.user and not any(each.keys for each in versions):
        raise NotReadableError(f"{state.user.name} may not read {file}, and so sees none of its members")
    raise NotFoundError(f"{file} was not looked into; run: {members.command(file, state.at, ever=ever)}")


def _meant_host(state: State, text: str) -> str | None:
    """`disk1:` for `disk1`, and `disk1:/photos` for `disk1/photos`, if disk1 is a host."""
    first, slash, rest = text.partition("/")
    return f"{first}:{slash}{rest}" if first in state.hosts else None


def concerned(state: State, place: Place, *, ever: bool = False) -> State:
    """The sources that own some of a place at the state's time, or `ever` did."""
    state = state.on(place.host)
    owner = Owners(state.catalogs).source(place.host or "", place.path)

    def owns(source: Source) -> bool:
        if source.has_moved_away:
            return (ever or held_its_path(source, state.at)) and place.span.reaches(source.root)
        return source is owner or names.within(source.root, place.path)

    return state.narrowed(owns)


def held_its_path(source: Source, at: int | None) -> bool:
    return not source.has_moved_away or (at is not None and at < source.scanned_at)


def other_disk_at(state: State, typed: Typed | None, place: Place) -> str | None:
    """Why a path that was typed without a host does not mean its record: another disk is mounted there now."""
    if typed is None or state.at is not None or addresses.split_place(names.typed(typed))[0]:
        return None
    for source in concerned(state, place).sources:
        point = names.nearest(place.path, source.mounts)
        if not (point and names.within(place.path, source.root)):
            continue
        disks = Disks(state)
        now, is_known = disks.holder(place.path), disks.is_mine(source) or disks.find(source)
        is_replaced = now.path == point and disks.real_path(source, place.path) != place.path
        if (
            is_known
            and is_replaced
            and true_path(os.path.expanduser(names.decode(names.typed(typed)))) == names.decode(place.path)
        ):
            return f"what is at {place.path} now is not what was scanned; scan it, or ask about {place}"
    return None


def refuse_other_disk(state: State, typed: Typed | None, place: Place) -> None:
    if why := other_disk_at(state, typed, place):
        raise UsageError(why)


def recorded_as(state: State, path: str) -> list[str]:
    """Every path under which the archive may have a path of this machine."""
    known = (each.path for each in Disks(state).recorded(_true(path)))
    return list(dict.fromkeys([*_spellings(path, names.decode(path)), *known]))


def _true(path: str) -> str:
    return names.encode(true_path(os.path.expanduser(names.decode(path))))


def _spellings(path: str, typed: Typed) -> Iterator[str]:
    """The paths that the user may mean.

    The literal one comes first: the archive may hold a link by that name, or come from another machine.
    """
    expanded = os.path.expanduser(names.decode(path))
    written = b"/" + os.path.abspath(expanded).lstrip(b"/")
    folder, name = os.path.split(written)
    real = os.path.realpath(expanded)
    # After a link, `..` is the parent of the link's target; and `link/` means the target itself.
    real_first = (b".." in expanded.split(b"/") or expanded.endswith(b"/")) and os.path.exists(expanded)
    ordered = [written, os.path.join(os.path.realpath(folder), name), real]
    yield from map(names.encode, [real, *ordered] if real_first else ordered)
    if isinstance(typed, str):  # a name that really has characters of the escape range
        yield names.encode(os.fsencode(os.path.abspath(addresses.split_place(typed)[1])))
    yield from accent_forms(names.encode(written))


def accent_forms(path: str) -> list[str]:
    return [unicodedata.normalize(form, path) for form in ("NFC", "NFD")]


def _read_directly(state: State, path: str) -> dict[str, str]:
    """`_matches` for a path that is plainly there. It saves milliseconds, which importing PyArrow would lose."""
    if "pyarrow.parquet" not in sys.modules:
        return {}
    from fsarchive.views import direct

    with suppress(direct.NeedsSqlError):
        source = direct.origin(state, spans.only(path)).source
        kinds = direct.rows(state, source, "entries", spans.only(path), ["kind"])["kind"].to_pylist()
        return {source.host: "dir" if "dir" in kinds else kinds[0]}
    return {}


def _matches(state: State, path: str, ever: bool) -> dict[str, str]:
    """The hosts that have the path, each with its kind. A folder above a root counts."""
    if not state.sources:
        return {}
    if not ever and (quick := _read_directly(state, path)):
        return quick
    # A root is known without its files, so that a damaged source can be forgotten.
    roots = {source.host: "dir" for source in state.sources if ever and source.root == path}
    rows = state.narrowed(lambda source: source.host not in roots).stored(spans.only(path), ever=ever)
    versions = state.fetch(f"select kind = 'dir', epoch_us(valid_from), host, kind from {rows}")
    found: dict[str, str] = {
        host: kind for *_, host, kind in sorted(versions)
    } | roots  # a folder, else the newest
    above = state.narrowed(lambda s: s.host not in found and s.root != path and names.within(s.root, path))
    if above.sources:
        hosts = (
            above.hosts
            if ever or (state.at is None and all(source.entries.current for source in above.sources))
            else [
                host for (host,) in above.fetch(f"select host from {folder_totals(above, spans.only(path))}")
            ]
        )
        found |= dict.fromkeys(hosts, "dir")
    if ever and not found and any(source.pruned for source in state.sources):  # moves outlast a prune
        is_there = f"is_within(path_of(parent, name), {sql.literal(path)})"
        found = dict(state.fetch(f"select distinct host, 'dir' from {moves.ends(state)} where {is_there}"))
    return dict(sorted(found.items()))


def _not_found(state: State, place: str, path: str, ever: bool) -> str:
    when = "" if state.at is None else f" as of {format_time(state.at)}"
    if not state.sources and state.user:
        return f"{place} is not in the archive, as {state.user.name} sees it"
    if not state.sources:
        return f"{place} is not in the archive, which shows no scans yet; run `fsarchive ingest FOLDER`"
    if not ever and _matches(state.as_of(None), path, ever=True):
        return f"{place} is not in the archive{when or ' now'}; `fsarchive history` shows when it was"
    if any(names.within(path, source.root) for source in state.sources):
        return f"{place} is not in the archive{when}"
    roots = [f"{source.host}:{source.root}" for source in state.sources]
    return f"{place} is not in the archive, which holds {first_few(roots, 5)}"


def _hosts(state: State) -> str:
    return f"its hosts are {', '.join(state.hosts)}" if state.hosts else "it shows no scans yet"
