"""How much of a place has been seen, and when. If any of it has not, the answer cannot be yes."""

from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from fsarchive import names, sql, times
from fsarchive.query.places import Place, concerned, held_its_path
from fsarchive.repository.catalog import Source
from fsarchive.tables import spans
from fsarchive.views.state import State

GAPS = dict.fromkeys(("host", "path", "kind", "message"), "VARCHAR")
# Gaps of these kinds are what the user's excludes and the snapshot rule left out.
BY_CHOICE = sql.literal(["excluded", "snapshot", "maybe-excluded"])


LABELLED = "a labelled folder lies in it; give its auths"
_PARTIAL_VIEW = "a user's view may lack something"


def blind_spots(state: State, place: Place) -> str:
    """What the scans of a place could not read, and the folders in it that they were not asked to go through."""
    here, path = state.on(place.host), sql.literal(place.path)
    errors = concerned(state, place).open_errors(with_doubts=True)
    related = f"kind <> 'forgotten' and (is_within(path, {path}) or (is_within({path}, path) and kind <> 'restricted'))"
    rows = _rows("unlisted", _unscanned(here, place))
    return f"(select {sql.listed(GAPS)} from {errors} where {related} union all {rows})"


def left_out(state: State, place: Place, looked_at: Set[str] = frozenset()) -> str:
    """Whatever else lies or may lie in a place without an entry.

    For the sources `looked_at`, the live look tells instead.
    """
    hidden = (s for s in state.hidden if _is_in(s, place) and held_its_path(s, state.at))
    selects = [_rows("labelled", ((s.host, s.root, LABELLED) for s in hidden))]
    if state.user and place.host:
        selects.append(_rows("labelled", [(place.host, place.path, _PARTIAL_VIEW)]))
    if state.has_damaged_label and place.host:
        selects.append(
            _rows("labelled", [(place.host, place.path, "a damaged label may cover a folder in it")])
        )
    unseen = concerned(state, place).narrowed(lambda source: source.id not in looked_at)
    if place.kind == "dir" and unseen.sources:
        selects.append(_forgotten(unseen, place))
        messages = _last_scans(unseen, place)
        for source in unseen.sources:
            selects += _passed_over(
                unseen.only(source), place, [m for m in messages if m.source == source.id]
            )
    return sql.union(selects, GAPS)


def scanned(state: State, place: Place) -> str:
    """When each source's last scan that covers the place was made."""
    dates = sorted(scan.time for scan in _last_scans(concerned(state, place), place) if scan.covers)
    first, last = (times.format_time(dates[end]) if dates else "never" for end in (0, -1))
    return f"scanned {first}" if first == last else f"scanned between {first} and {last}"


class _Scan(NamedTuple):
    source: str
    path: str
    time: int
    covers: bool
    left_out: str | None  # from the scan's summary; None if that was removed to hide a label


def _is_in(source: Source, place: Place) -> bool:
    return place.host in (None, source.host) and names.within(source.root, place.path)


def _unscanned(here: State, place: Place) -> Iterator[tuple[str, str, str]]:
    above = {
        (s.host, f)
        for s in here.sources
        if held_its_path(s, here.at)
        for f in names.ancestors(s.root)
        if names.within(f, place.path)
    }
    if above:
        rows = here.entries(spans.among({folder for _, folder in above}))
        recorded = here.fetch(f"select host, path from {rows} where kind = 'dir'")
        yield from (
            (*folder, "only some folders in it were scanned") for folder in sorted(above - set(recorded))
        )
    for source in concerned(here, place).sources:
        top, settings = max(source.root, place.path, key=len), source.settings
        if settings.only == "folders":
            yield source.host, top, "its scans record only folders"
        if settings.max_depth:
            rows = here.only(source).entries(spans.subtree(top))
            deepest = f"kind = 'dir' and depth = {names.depth(source.root) + settings.max_depth}"
            found = here.fetch(f"select path from {rows} where {deepest}")
            yield from (
                (source.host, folder, "it lies at the depth limit of its scans") for (folder,) in found
            )
        for mount in source.mounts if settings.one_file_system else ():
            if names.within(mount, top) and mount != source.root:
                yield source.host, mount, "it is a mount, and its scans stay on one file system"


def _forgotten(here: State, place: Place) -> str:
    """A forgotten path is missing from the scans before it was forgotten, too."""
    later = "false" if here.at is None else f"scanned_at >= {sql.timestamp(here.at)}"
    doubts = f"from {here.open_errors(with_doubts=True)} union from {here.as_of(None).errors()} where {later}"
    inside = f"kind = 'forgotten' and is_within(path, {sql.literal(place.path)})"
    return f"select distinct {sql.listed(GAPS)} from ({doubts}) where {inside}"


def _passed_over(here: State, place: Place, scans: list[_Scan]) -> Iterator[str]:
    """What scans left out. Their records say which kinds of paths, but not where those were."""
    [source] = here.sources
    top, patterns = (
        max(source.root, place.path, key=len),
        (*source.settings.exclude, *source.settings.host_exclude),
    )

    def mention(words: str) -> list[_Scan]:
        return [scan for scan in scans if words in (scan.left_out or "")]

    is_unknown = not scans or any(scan.left_out is None for scan in scans)
    if mention("excluded path") or (is_unknown and patterns):
        matching = f" what matches {', '.join(patterns)}" if patterns else " some paths"
        yield _rows("maybe-excluded", [(source.host, top, f"its scan left out{matching}")])
    archive = names.typed(here.store.path)
    if any(names.within(path, top) for scan in mention("archive itself") for path in (scan.path, archive)):
        yield _rows("archive", [(source.host, top, "an archive lies in it")])
    elif is_unknown or mention("snapshot folder") or mention("archive itself"):
        span = spans.subtree(top)
        yield sql.render(
            "copies/unrecorded_folders", entries=here.entries(span), directories=here.directories(span)
        )


def _last_scans(here: State, place: Place) -> list[_Scan]:
    """Each source's last scan that covers the place, and its later ones of folders in it. Pruned ones count."""
    query = sql.render(
        "copies/last_scans", scans=here.scans(), sources=here.source_rows(), path=sql.literal(place.path)
    )
    return list(map(_Scan._make, here.fetch(query)))


def _rows(kind: str, found: Iterable[tuple[str, str, str]]) -> str:
    rows = ({"host": host, "path": path, "kind": kind, "message": why} for host, path, why in found)
    return f"from {sql.rows(GAPS, rows)}"
