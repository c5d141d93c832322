"""Hard links: which entries are names of one file. Every total takes them from here."""

from collections.abc import Sequence
from dataclasses import replace

from fsarchive import sql
from fsarchive.tables.index.summary_columns import EXPRESSIONS, LINKS, MAY_BE_LINK, SAME_FILE
from fsarchive.tables.spans import Span
from fsarchive.times import LATEST
from fsarchive.views.checked import by_source
from fsarchive.views.index import summaries
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

OWN = ("host", "source", "parent", "name", *SAME_FILE.split(", "), "nlink", "allocated")


def linked(state: State, span: Span, wanted: Sequence[str] = (), since: int | None = None) -> str:
    """The entries whose file may have other names, with `SAME_FILE` and the `wanted` columns, as a summary has them.

    With `since`, also the versions that have ended since then.
    """
    rows = recorded(state, span, wanted, since)
    if search := _search(state.narrowed(lambda source: source.has_links), span, since):
        searched, files = search
        return sql.union([rows, outdated(alone(searched, span, since), files, wanted)], {})
    return rows


def recorded(state: State, span: Span, wanted: Sequence[str] = (), since: int | None = None) -> str:
    """Like `linked`, but only those whose own link count tells."""
    state = with_parts(state, lambda part: part.has_links is not False)
    wanted = [name for name in wanted if name not in OWN]
    values = _values(wanted)
    parts = summaries.summarised(state, span, wanted) if set(wanted) <= EXPRESSIONS.keys() else []
    selects = [
        f"select {values} from {rows} where {MAY_BE_LINK}"
        for rows in summaries.rest(state, parts, span, since)
    ]
    if parts:
        found = state.shown(summaries.rows(state, parts, LINKS, span.condition), span)
        selects.append(f"select {sql.listed([*OWN, *wanted])} from {found}")
    return sql.union(selects, {})


def lacking(links: str, also: str = "") -> str:
    return f"({sql.render('views/index/lacking_names', links=links, same_file=SAME_FILE, also=also)})"


def alone(state: State, span: Span, since: int | None = None) -> str:
    """The entries that were recorded as their file's only name."""
    [entries] = summaries.rest(state, [], span, since)
    return f"(from {entries} where kind <> 'dir' and nlink <= 1)"


def outdated(names: str, files: str, wanted: Sequence[str] = ()) -> str:
    """Of some names that are `alone`, those of the files that are `lacking` names."""
    same = " and ".join(
        f"e.{name} is not distinct from l.{name}" for name in ("source", *SAME_FILE.split(", "))
    )
    rows = f"{names} e semi join {files} l on e.inode = l.inode and {same}"
    return f"(select {_values(wanted)} from (from {rows}))"


def linked_from_others(
    state: State, span: Span, wanted: Sequence[str] = (), since: int | None = None
) -> str | None:
    """Like `linked`, the names that were recorded with the link count 1 before another source's scan saw a link to them."""
    state = state.narrowed(lambda source: span.reaches(source.root))
    linking = state.narrowed(lambda source: source.has_links)
    others = state.narrowed(
        lambda source: any(
            each.host == source.host
            and each.id != source.id
            and each.scanned_at > state.checked.at(source, span.top)
            for each in linking.sources
        )
    )
    if not others.sources or {*SAME_FILE.split(", "), "nlink"} & state.columns.withheld.keys():
        return None
    links = linked(linking, span, ["valid_from"])
    elsewhere = f"({sql.render('views/index/names_elsewhere', links=links, same_file=SAME_FILE)})"
    # Both answers are kept, and the second is needed only until the other sources have been scanned again.
    [(latest,)] = state.fetch_once(f"select epoch_us(max(seen_from)) from {elsewhere}")
    others = others.narrowed(lambda source: state.checked.at(source, span.top) < (latest or 0))
    if not others.sources:
        return None

    def among(state: State) -> str:
        return f"(from {alone(state, span, since)} semi join {elsewhere} using (host, {SAME_FILE}))"

    holders = state.fetch_once(f"select distinct source from {among(others)}")
    if not holders:
        return None
    return f"(select {_values(wanted)} from {among(others.narrowed(lambda source: (source.id,) in holders))})"


def further_names(links: str, *, over_time: bool = False) -> str:
    """Each file's names but its first, with the folder of the name before as `previous`.

    `over_time`, the rows hold from `began` to `ended`, and are cut down to the periods in which they are not first.
    """
    if over_time:
        links = f"({sql.render('views/index/link_periods', links=links, same_file=SAME_FILE)})"
    file = "file, began" if over_time else f"host, {SAME_FILE}"
    return f"({sql.render('views/index/further_names', links=links, file=file)})"


def further_counts(links: str, columns: Sequence[str]) -> str:
    """How many `names` of `further_names` have each value of the columns, `size` and `allocated`."""
    columns = [*columns, "allocated"]
    fragments = {
        "file": f"host, {SAME_FILE}",
        "columns": sql.listed(columns),
        "firsts": sql.listed(["size", *(f"first({name}) as {name}" for name in columns)]),
        "further_of_mixed": further_names("mixed"),
    }
    return f"({sql.render('views/index/further_counts', links=links, **fragments)})"


def _values(wanted: Sequence[str]) -> str:
    return sql.listed(
        [*OWN, *(f"{EXPRESSIONS.get(name, name)} as {name}" for name in wanted if name not in OWN)]
    )


def _search(state: State, span: Span, since: int | None) -> tuple[State, str] | None:
    """The parts in which there may be outdated names, and the files that may have some."""
    known = [source.parts_with_outdated_names for source in state.sources]
    if state.at is None and since is None and None not in known:
        parts = {name for names in known for name in names or ()}
        if not parts:
            return None
        return with_parts(state, lambda part: part.name in parts), lacking(recorded(state, span))

    # One scan sees the same link count at each name. So one of two that disagree is later than the last whole scan.
    whole, latest = {s.id: state.checked.at(s, span.top) for s in state.sources}, _latest_scans(state)
    state = state.narrowed(lambda source: latest.get(source.id, 0) > whole[source.id])
    if not state.sources:
        return None
    times = {source.id: whole[source.id] for source in state.sources}
    links = recorded(state, span, ["valid_from"], since)
    files = lacking(links, f", bool_or(valid_from > {by_source(times)}) as is_later")
    [(is_any_later,)] = state.fetch(f"select bool_or(is_later) from {files}")
    if is_any_later is None:
        return None
    if not is_any_later:
        state = with_parts(state, lambda part: (part.since or LATEST) > min(times.values()))
    return state, files


def _latest_scans(state: State) -> dict[str, int]:
    if state.at is None or not state.sources:
        return {source.id: source.scanned_at for source in state.sources}
    scans = f"{replace(state, portable=False).scans()} where status in {sql.CHAINED}"
    return dict(state.fetch_once(f"select source, epoch_us(max(scanned_at)) from {scans} group by source"))
