"""Groups of files, or of whole folders, with equal content."""

from functools import partial

from fsarchive import names, sql, units
from fsarchive.errors import UsageError
from fsarchive.query import coverage, physical
from fsarchive.query.places import Place
from fsarchive.query.result import Result
from fsarchive.store.state import State


def duplicates(state: State, place: Place, prefer: Place | None, min_size: int, *, folders: bool) -> Result:
    state, preferred = state.on(place.host), "false"
    if prefer:
        if place.host not in (None, prefer.host) or not place.span.reaches(prefer.path):
            raise UsageError(f"--prefer {prefer} lies outside {place}; search a place that holds both")
        path = sql.literal(prefer.path)
        preferred = (
            f"host = {sql.literal(prefer.host)} and (is_within(path, {path}) or is_within({path}, path))"
        )
    files = physical.files(state, place.span)
    smallest = 0 if folders else min_size
    rivals = f"({sql.render('query/rivals', files=files, min_size=smallest)})"
    judged = f"({sql.render('query/judged', rivals=physical.identified(rivals, state))})"
    query = sql.render(
        "query/duplicate_folders" if folders else "query/duplicate_files",
        judged=judged,
        preferred=preferred,
        min_size=max(1, min_size),
        entries=state.entries(place.span),
        doubts=state.open_errors(with_doubts=True),
        directories=state.directories(place.span),
    )
    unsure = f"select distinct source from {judged} where unknown"
    shown = ("group", "reclaimable", "size", "keep", "redundant", "host", "path")
    return Result.of(state, query, shown=shown, explain=partial(_explain, state, place, unsure, folders))


def _explain(state: State, place: Place, unsure: str, folders: bool, result: Result) -> str:
    [(groups, reclaimable, unknown)] = result.then(
        "select count(*) filter (keep and status = 'duplicate'), coalesce(sum(reclaimable) filter (keep), 0), "
        "count(*) filter (status = 'unknown') from result"
    ).rows()
    lines = [
        f"{units.counted(groups, 'group')} of duplicates; {units.format_size(reclaimable)} could be reclaimed."
    ]
    if unknown:
        noun = units.counted(unknown, "folder" if folders else "file")
        lines = lines if groups else []
        lines.append(f"For {noun} it is unknown whether there is a twin: hashes are missing or in doubt.")
        lines.append(physical.advice(state, unsure))
    if folders and (left_out := coverage.left_out(state, place)):
        lines.append(f"Folders may differ in what the scans left out: {names.printable(left_out)}")
    return "\n".join(filter(None, lines))
