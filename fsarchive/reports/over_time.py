"""Bytes together with the period for which they were held, under the tags of their time."""

from collections.abc import Mapping, Sequence

from fsarchive import sql
from fsarchive.reports.report import Scope
from fsarchive.reports.usage import tag_periods
from fsarchive.times import EARLIEST
from fsarchive.views.index.sums import Term, sums
from fsarchive.views.tags import FOREVER


def held(
    scope: Scope,
    since: int,
    terms: Mapping[str, Term],
    tags: list[str],
    *,
    links_once: bool,
    where: Sequence[Term] = (),
) -> str:
    """Rows of `sums`, each valid from `began` to `ended` in microseconds, with the tags as `tag0` and so on.

    Rows that ended before `since` may be left out.
    """
    every = [*tags, *scope.selection.tags]
    state = scope.without_tags().state
    times = {
        "valid_from": Term(_held_scan(scope, "epoch_us(valid_from)"), ("valid_from",)),
        "valid_to": Term(_held_scan(scope, f"coalesce(epoch_us(valid_to), {FOREVER})"), ("valid_to",)),
    }
    since = min([since, *(source.snapped(since) for source in state.sources)])
    rows = sums(
        state,
        scope.place.path,
        {**terms, **times},
        where=where,
        folders=scope.tags.folders(every),
        links_once=links_once,
        since=since,
    )
    wanted = (
        f"(tag{number} in ({sql.literals(filter(None, values))}) or ({None in values} and tag{number} is null))"
        for number, values in enumerate(scope.selection.tags.values(), len(tags))
    )
    return (
        f"(select *, greatest(valid_from, coalesce(since, {EARLIEST})) as began, least(valid_to, coalesce(until, {FOREVER})) as ended "
        f"from {rows} left join {tag_periods(scope, every)} using (host, folder) where {' and '.join([*wanted, 'began < ended'])})"
    )


def _held_scan(scope: Scope, time: str) -> str:
    """A pruned scan's findings are known only from the next scan that was kept."""
    cases = " ".join(
        f"when source = {sql.literal(source.id)} and {time} > {since} and {time} < {until} then {until}"
        for source in scope.whole.sources
        for since, until in source.pruned
    )
    return f"case {cases} else {time} end" if cases else time
