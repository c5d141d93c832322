"""The copies of one file, and the files that are on too few volumes. Both are as of the last scans."""

from collections.abc import Callable

from fsarchive import sql
from fsarchive.copies.evidence import STALE, Evidence, advice, independence, is_stale
from fsarchive.copies.holders import holder_rows
from fsarchive.query import zips
from fsarchive.query.places import Place
from fsarchive.views.state import State

_EVERYWHERE = Place(None, "/")


def too_few(state: State, place: Place, wanted: int, among: str = "true") -> tuple[str, Callable[[], str]]:
    """SQL for the files not proven to be on enough volumes, and advice on how to settle the unknown ones."""
    evidence = Evidence(state)
    inside = f"coalesce(host = {sql.literal(place.host)}, true) and is_within(path, {sql.literal(place.path)}) and {among}"
    if not zips.is_in_zip(state, place):  # a member is a copy, but needs none: its zip file does
        inside += " and not in_zip"
    files = evidence.identified(
        f"(select *, {evidence.fleeting()} as fleeting from {evidence.files(_EVERYWHERE)} "
        "where kind = 'file' and size is distinct from 0)"
    )
    holders = holder_rows(state, evidence.disks)
    query = sql.render("copies/volumes", files=files, holders=holders, inside=inside, wanted=int(wanted))
    return query, lambda: advice(
        state, f"select distinct source from {files} where {inside} and digest is null"
    )


def others(state: State, place: Place, size: int, digest: str) -> tuple[str, int]:
    """SQL for the other paths with a file's content; and how many files of its size have no hash."""
    evidence = Evidence(state)
    alike = f"(from {evidence.files(_EVERYWHERE)} where size = {size:d} and kind = 'file')"
    query = sql.render(
        "copies/others",
        equal=evidence.identified(f"(from {alike} where digest = {sql.literal(digest)})"),
        host=sql.literal(place.host),
        path=sql.literal(place.path),
        independence=independence("own.facts", "other.facts"),
        fleeting=evidence.fleeting(),
        is_stale=is_stale("other.facts", "own.facts"),
        stale=sql.literal(STALE),
    )
    [(unhashed,)] = state.fetch(f"select count(*) from {alike} where digest is null")
    return query, unhashed
