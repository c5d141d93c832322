"""Hard links: which entries are names of one file. Every total takes them from here."""

from collections.abc import Collection, Sequence

from fsarchive import sql
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import EXPRESSIONS, LINKS, MAY_BE_LINK, SAME_FILE
from fsarchive.tables.spans import Span
from fsarchive.views.index import summaries
from fsarchive.views.parts import with_parts
from fsarchive.views.state import State

_OWN = ("host", "source", "parent", "name", *SAME_FILE.split(", "), "nlink", "allocated")
FEW = 200  # odd folders; with more, all are searched


def linked(
    state: State,
    span: Span,
    wanted: Sequence[str] = (),
    since: int | None = None,
    odd: Collection[str] = (),
) -> str:
    """The entries whose file may have other names, with `SAME_FILE` and the `wanted` columns, as a summary has them.

    With `since`, also the versions that have ended since then.
    `odd` has the paths that were not last seen along with the rest, besides the refreshes in the run log.
    """
    wanted = [name for name in wanted if name not in _OWN]
    values = _values(wanted)
    parts = summaries.summarised(state, span, wanted) if set(wanted) <= EXPRESSIONS.keys() else []
    selects = [
        f"select {values} from {rows} where {MAY_BE_LINK}"
        for rows in summaries.rest(state, parts, span, since)
    ]
    if parts:
        found = state.shown(summaries.rows(state, parts, LINKS, span.condition), span)
        selects.append(f"select {sql.listed([*_OWN, *wanted])} from {found}")
    state = state.narrowed(lambda source: source.has_links)
    odd = {*odd, *(path for source in state.sources for path in state.checked.refreshed(source, span.top))}
    if outdated := _outdated(state, span, sql.union(selects, {}), odd, since):
        selects.append(f"select {values} from {outdated}")
    return sql.union(selects, {})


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
    lacking = f"({sql.render('views/index/names_elsewhere', links=links, same_file=SAME_FILE)})"
    # Both answers are kept, and the second is needed only until the other sources have been scanned again.
    [(latest,)] = state.fetch_once(f"select epoch_us(max(seen_from)) from {lacking}")
    others = others.narrowed(lambda source: state.checked.at(source, span.top) < (latest or 0))
    if not others.sources:
        return None

    def among(state: State) -> str:
        [entries] = summaries.rest(state, [], span, since)
        return f"(from (from {entries} where kind <> 'dir' and nlink <= 1) semi join {lacking} using (host, {SAME_FILE}))"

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


def _values(wanted: Sequence[str]) -> str:
    return sql.listed(
        [*_OWN, *(f"{EXPRESSIONS.get(name, name)} as {name}" for name in wanted if name not in _OWN)]
    )


def _outdated(state: State, span: Span, links: str, odd: set[str], since: int | None) -> str | None:
    """The names that were recorded with the link count 1, though their file has others.

    Only another scan can have seen those. So one of the two names lies in a folder that is `odd`: it was
    scanned at another time than the rest.
    """
    if not odd or not state.sources:
        return None
    searched = spans.EVERYTHING
    if len(odd) <= FEW:
        searched = Span("/", tuple(keys for path in odd for keys in spans.subtree(path).ranges))
    lacking = sql.render(
        "views/index/lacking_names",
        links=links,
        same_file=SAME_FILE,
        is_odd=searched.condition,
    )
    [(is_any_odd,)] = state.fetch(f"select bool_or(is_odd) from ({lacking})")
    if is_any_odd is None:
        return None
    if not is_any_odd:
        state = with_parts(state, searched.overlaps)
    same = " and ".join(
        f"e.{name} is not distinct from l.{name}" for name in ("source", *SAME_FILE.split(", "))
    )
    [entries] = summaries.rest(state, [], span, since)
    alone = f"(from {entries} where kind <> 'dir' and nlink <= 1)"
    return f"(from {alone} e semi join ({lacking}) l on e.inode = l.inode and {same})"
