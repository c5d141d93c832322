"""How much of a place the scans have seen, and when."""

from collections.abc import Iterator

from fsarchive import names, sql, times
from fsarchive.query import physical
from fsarchive.query.places import Place
from fsarchive.store import spans
from fsarchive.store.state import State

_GAPS = {"host": "VARCHAR", "path": "VARCHAR", "kind": "VARCHAR", "message": "VARCHAR"}


def blind_spots(state: State, place: Place) -> str:
    """The folders in a place, or over it, that may hold files of which the archive knows nothing; and its errors."""
    here, path = state.on(place.host), sql.literal(place.path)
    doubts = physical.concerned(state, place).open_errors(with_doubts=True)
    rows = (
        {"host": place.host, "path": folder, "kind": "unlisted", "message": why}
        for folder, why in _unscanned(here, place)
    )
    related = f"is_within(path, {path}) or (is_within({path}, path) and kind <> 'forgotten')"
    return (
        f"(select {sql.listed(_GAPS)} from {doubts} where {related} union all from {sql.rows(_GAPS, rows)})"
    )


def _unscanned(here: State, place: Place) -> Iterator[tuple[str, str]]:
    above = {f for s in here.sources for f in names.ancestors(s.root) if names.within(f, place.path)}
    if above:
        recorded = here.fetch(f"select path from {here.entries(spans.among(above))} where kind = 'dir'")
        yield from (
            (f, "only some folders in it were scanned") for f in sorted(above) if (f,) not in recorded
        )
    for source in physical.concerned(here, place).sources:
        top, settings = max(source.root, place.path, key=len), source.settings
        if settings.only == "folders":
            yield top, "its files were left out by --only folders"
        if settings.max_depth:
            rows = here.narrowed(source.__eq__).entries(spans.subtree(top))
            deepest = f"kind = 'dir' and depth = {names.depth(source.root) + settings.max_depth}"
            yield from (
                (f, "it lies at --max-depth")
                for (f,) in here.fetch(f"select path from {rows} where {deepest}")
            )
        for mount in source.mounts if settings.one_file_system else ():
            if names.within(mount, top) and mount != source.root:
                yield mount, "this mount was left out by --one-file-system"


def left_out(state: State, place: Place) -> str:
    """What the scans of a place passed over on purpose, in words; empty if nothing."""
    here = physical.concerned(state, place)
    patterns = {
        p for source in here.sources for p in (*source.settings.exclude, *source.settings.host_exclude)
    }
    found = {text.removeprefix("left out: ") for _, _, text in _last_scans(here, place) if text}
    return names.printable(
        "; ".join([f"what matches {', '.join(sorted(patterns))}"] * bool(patterns) + sorted(found))
    )


def scanned(state: State, place: Place) -> str:
    """When each source's last scan that covers the place was made."""
    dates = sorted(time for time, covers, _ in _last_scans(physical.concerned(state, place), place) if covers)
    first, last = (times.format_time(dates[end]) if dates else "never" for end in (0, -1))
    return f"scanned {first}" if first == last else f"scanned between {first} and {last}"


def _last_scans(here: State, place: Place) -> list[tuple[int, bool, str | None]]:
    """Each source's last scan that covers the place, and its later ones of folders in it. Pruned ones count."""
    query = sql.render(
        "query/last_scans", scans=here.scans(), sources=here.source_rows(), path=sql.literal(place.path)
    )
    return here.fetch(query)
