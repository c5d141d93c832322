"""Turning the value of `--at`, `--from` or `--to` into a time."""

import re
from typing import Protocol

from fsarchive import names, schema, sql, times
from fsarchive.errors import NotFoundError, UsageError
from fsarchive.query.places import Place, concerned
from fsarchive.views.run_log import SCANNED_FOLDER, went_over
from fsarchive.views.state import State


class HasId(Protocol):
    @property
    def id(self) -> str: ...


_GONE = {
    "absent": "pruned before it was merged",
    "running": "still running",
    "failed": "a failure",
    "verified": "a run of verify, which records no entries",
}
When = times.Moment | HasId


def is_previous(when: When | None) -> bool:
    return isinstance(when, str) and when.strip().lower() == "previous"


def resolve(
    state: State, when: When | None, place: Place | None = None, *, end_of_day: bool = True
) -> int | None:
    """A scan, its id or the first six or more characters of it, a date, a time, an age, or `previous`.

    Only the last depends on the place, and on the state's time.
    """
    if when is None:
        return None
    if is_previous(when):
        return _previous(state, place or Place(None, "/"))
    moment = when if isinstance(when, times.Moment) else str(getattr(when, "id", when))
    if isinstance(moment, str) and re.fullmatch(r"[0-9a-f]{6,16}", prefix := moment.strip().lower()):
        query = f"select id, epoch_us(min(scanned_at)), arg_max(status, status in {sql.RETAINED}) from {state.as_of(None).run_log()}"
        found = state.fetch(f"{query} where starts_with(id, {sql.literal(prefix)}) group by id")
        if len(found) > 1:
            raise UsageError(f"several scans start with {prefix}; give more of the id")
        for scan_id, time, status in found:
            if status not in schema.RETAINED:
                raise NotFoundError(
                    f"scan {scan_id} is not in the archive: it was {_GONE.get(status, status)}"
                )
            return int(time)
        if not re.fullmatch(r"(19|20)\d{6}", prefix):  # else a date without its dashes
            raise NotFoundError(f"the archive has no scan {prefix}; `fsarchive scans` lists them")
    return times.parse_time(moment, end_of_day=end_of_day)


def travel(state: State, at: When | None, place: Place | None = None) -> State:
    """The state at a time. One before every scan is refused, since an empty answer would mislead."""
    if (time := resolve(state, at, place)) is None:
        return state
    [(first,)] = state.fetch(
        f"select epoch_us(min(scanned_at)) from {state.run_log()} where status in {sql.RETAINED}"
    )
    if first is not None and time < first:
        raise NotFoundError(
            f"the archive begins at {times.format_time(first)}, after {times.format_time(time)}"
        )
    return state.as_of(time)


def retained_scans(state: State, place: Place) -> str:
    """SQL for those of the sources that ever owned some of a place."""
    return f"(from {concerned(state, place, ever=True).scans()} where status in {sql.RETAINED})"


def _previous(state: State, place: Place) -> int:
    """The newest scan of any of the place whose folder has been scanned again since.

    So one run over several folders counts as one scan.
    """
    scans = retained_scans(state, place)
    rounds = state.fetch(
        f"select epoch_us(scanned_at) as time, list((host, coalesce({SCANNED_FOLDER}, root))) "
        f"from {scans} where {went_over(place.path)} group by time order by time desc"
    )
    later, above_later = set[tuple[str, str]](), set[tuple[str, str]]()
    for time, folders in rounds:
        around = {(host, step) for host, path in folders for step in ("/", *names.steps("/", path))}
        if not (around.isdisjoint(later) and above_later.isdisjoint(folders)):
            return int(time)
        later.update(folders)
        above_later |= around
    count = "only one scan" if rounds else "no scan"
    by_then = "" if state.at is None else f" by {times.format_time(state.at)}"
    raise NotFoundError(
        f"{names.printable(str(place))} has {count}{by_then}, so there is no previous one; "
        "`fsarchive scans` lists them"
    )
