"""Tags follow their folders. A move is found once scans have seen both its ends, in any order and in any sources."""

from itertools import count
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.repository.catalog import Catalog, Tagging
from fsarchive.repository.file_store import FileStore
from fsarchive.tables import spans
from fsarchive.views import tag_log
from fsarchive.views.state import State
from fsarchive.views.tags import FOREVER


class _End(NamedTuple):
    """A folder where it was last seen, or where it is now."""

    source: str
    path: str
    volume: str | None
    inode: int
    mtime: int | None
    time: int  # when a scan found it gone, or there


def followed(store: FileStore, catalog: Catalog, host: str, time: int) -> Catalog:
    """The catalog has the scan of that time already. No tag crosses to a source with another label."""
    state = State(store, (catalog,)).on(host)
    if not catalog.has_tags:
        return catalog
    tags, added = state.tags, list[Tagging]()
    held = {
        path
        for places in tags.periods.values()
        for (_, path), its in places.items()
        if its and its[-1].until == FOREVER
    }
    if not (moves := held and _moves(state, held, time)):
        return catalog
    # All removals come first, as one folder may have taken another's path.
    last = max([time, *(tagging.made_at for tagging in tag_log.read(store, catalog))])
    later = count(last + 2)
    for old, new in moves:
        was, path, came = old.path, new.path, new.time
        for key, places in tags.periods.items():
            if periods := [period for period in places.get((host, was), ()) if period.until > came]:
                added.append(Tagging(host, was, key, None, last + 1, old.time, by_scan=True))
            for since, until, value in periods:
                added.append(Tagging(host, path, key, value, next(later), max(since, came), since <= came))
                added += [Tagging(host, path, key, None, next(later), until)] * (until < FOREVER)
    return catalog.with_tags(added)


def _moves(state: State, tagged: set[str], time: int) -> list[tuple[_End, _End]]:
    versions = state.holding(sorted(map(names.split, tagged))).versions(spans.among(tagged))
    query = sql.render("scan/gone_folders", versions=versions, time=sql.timestamp(time))
    if not (gone := list(map(_End._make, state.fetch(query)))):
        return []
    if all(old.time != time for old in gone):  # then they can only be among what this scan has added
        state = state.with_parts(lambda part: part.since is None or part.since >= time)
    found = state.fetch(
        "select source, path, volume, inode, epoch_us(mtime), epoch_us(valid_from) "
        f"from {state.entries()} where kind = 'dir' and inode in ({', '.join(str(old.inode) for old in gone)})"
    )
    now = {(new.volume, new.inode): new for new in map(_End._make, found)}
    pairs = ((old, new) for old in gone if (new := now.get((old.volume, old.inode))) and new.path != old.path)
    return [
        (old, new)
        for old, new in pairs
        if old.mtime == new.mtime or _shares_an_entry(state, old.path, new.path)
    ]


def _shares_an_entry(state: State, old: str, new: str) -> bool:
    """An inode may be used again. A folder's time changes with its names, so an entry that moved along is the proof."""

    def rows(entries: str, top: str) -> str:
        return f"(select path[{len(top) + 1}:] as relative, inode, mtime from {entries})"

    pairs = (
        (rows(state.versions(span(old)), old), rows(state.entries(span(new)), new))
        for span in (spans.children, spans.beneath)
    )
    return any(
        state.fetch(f"select 1 from {before} semi join {now} using (relative, inode, mtime) limit 1")
        for before, now in pairs
    )
