"""The copies of one file, and the files that are on too few volumes. Both are as of the last scans."""

from collections.abc import Callable

from fsarchive import sql
from fsarchive.copies.evidence import IS_WHOLE, STALE, Evidence, advice, independence, is_stale, packed
from fsarchive.copies.holders import holder_rows
from fsarchive.query import zips
from fsarchive.query.places import Place
from fsarchive.views import members
from fsarchive.views.state import State

_EVERYWHERE = Place(None, "/")


def too_few(state: State, place: Place, wanted: int, among: str = "true") -> tuple[str, Callable[[], str]]:
    """SQL for the files not proven to be on enough volumes, and advice on how to settle the unknown ones."""
    evidence = Evidence(state)
    inside = f"coalesce(host = {sql.literal(place.host)}, true) and is_within(path, {sql.literal(place.path)}) and {among}"
    if not zips.is_in_zip(state, place):  # a member is a copy, but needs none: its zip file does
        inside += " and not in_zip"
    files = (
        f"(select *, {evidence.fleeting()} as fleeting from {evidence.files(_EVERYWHERE)} "
        "where kind = 'file' and size is distinct from 0)"
    )
    holders = holder_rows(state, evidence.disks)
    copies = _with_members(state, evidence.identified(files), IS_WHOLE)
    query = sql.render("copies/volumes", files=copies, holders=holders, inside=inside, wanted=int(wanted))
    return query, lambda: advice(
        state, f"select distinct source from {files} where {inside} and digest is null"
    )


def others(state: State, place: Place, size: int, digest: str) -> tuple[str, int]:
    """SQL for the other paths with a file's content; and how many files of its size have no hash."""
    evidence = Evidence(state)
    files = f"(select *, {evidence.fleeting()} as fleeting from {evidence.files(_EVERYWHERE)})"
    alike = f"(from {files} where size = {size:d} and kind = 'file')"
    is_equal = f"digest = {sql.literal(digest)}"
    rows = f"from {alike} where {is_equal}"
    if members.exist(state):
        holding = f"select source, container as path from {members.entries(state)} where {is_equal}"
        rows += f" union all from {files} semi join ({holding}) using (source, path)"
    query = sql.render(
        "copies/others",
        equal=f"(from {_with_members(state, evidence.identified(f'({rows})'), is_equal)} where {is_equal})",
        host=sql.literal(place.host),
        path=sql.literal(place.path),
        independence=independence("own.facts", "other.facts"),
        is_stale=is_stale("other.facts", "own.facts"),
        stale=sql.literal(STALE),
    )
    [(unhashed,)] = state.fetch(f"select count(*) from {alike} where digest is null")
    return query, unhashed


def _with_members(state: State, files: str, wanted: str) -> str:
    """`identified` rows, and those of their members that are wanted."""
    if not members.exist(state):
        return files
    inside = f"(from {members.entries(state)} where kind = 'file' and size > 0 and {wanted})"
    return f"(with files as materialized {files} from files union all by name from {packed('files', inside)})"
