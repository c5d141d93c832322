"""Names for the uids and gids that were recorded without one, so that one person is one row.

A listing often has only numbers. They take a name that the host's records give them, earlier or later, unless the
number owned nothing in between. A scan that found no name is evidence that there was no account, so only a name from
within a bill's period stands for that.
"""

from collections.abc import Collection

from fsarchive import sql
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views import lifetimes
from fsarchive.views.index import summaries
from fsarchive.views.state import State
from fsarchive.views.terms import Term, select_list

_NUMBERS = {"owner": "uid", "group_name": "gid"}


def expressions(
    state: State, top: str, wanted: Collection[str], since: int | None = None, until: int | None = None
) -> dict[str, str]:
    """SQL for those of the `wanted` columns that gain names, at the state's time or from `since` on."""
    found = {}
    for name in sorted(_NUMBERS.keys() & wanted):
        if known := known_names(state, top, name, since, until):
            found[name] = (
                f"coalesce({name_for(f'coalesce({name}, {_NUMBERS[name]}::varchar)', known)}, {name})"
            )
    return found


def known_names(
    state: State, top: str, name: str, since: int | None, until: int | None = None
) -> dict[str, str]:
    """By `NUMBER:HOST`, for the column `owner` or `group_name`."""
    if state.columns.withheld.keys() & {name, _NUMBERS[name]}:
        return {}
    start = state.at if since is None else since
    listed = state.widened().as_of(None).on(*_with_listings(state, start))
    moment = state.at or LATEST
    period = (moment, moment + 1) if since is None else (since, until or LATEST)
    known = _names(listed, "/", name, period, searched=(EARLIEST, LATEST))
    return known if until is None else _names(state, top, name, period, searched=period) | known


def name_for(number: str, known: dict[str, str]) -> str:
    """SQL for the name of a number, as text, in a row with a `host`. Null if it has none."""
    names = f"map({sql.texts(list(known))}, {sql.texts(list(known.values()))})"
    return f"case when try_cast({number} as bigint) is not null then {names}[{number} || ':' || host] end"


def named(rows: str, names: dict[str, str]) -> str:
    """Some rows with the columns that `expressions` gave."""
    if not names:
        return rows
    return (
        f"(select * replace ({', '.join(f'{value} as {name}' for name, value in names.items())}) from {rows})"
    )


def _with_listings(state: State, since: int | None) -> set[str]:
    """The hosts of which a listing has held, at present or at some time since."""
    if since is None:  # then only another source or an earlier listing can have names
        hosts = [source.host for source in state.widened().sources]
        return {
            source.host
            for source in state.sources
            if source.is_imported and (source.entries.history or hosts.count(source.host) > 1)
        }
    scans = state.as_of(None).scans()
    query = sql.render("views/unnamed_sources", scans=scans, since=sql.timestamp(since), earliest=EARLIEST)
    return {host for (host,) in state.fetch_once(query)}


def _names(
    state: State, top: str, name: str, period: tuple[int, int], searched: tuple[int, int]
) -> dict[str, str]:
    """By `NUMBER:HOST`, a name from the `searched` time for each number that lacked one in the period."""
    if not state.sources:
        return {}
    rows, recent = _held(state, top, name, searched[0]), _held(state, top, name, period[0])
    # Most listings have all names or none, which is quick to see. Only for the others is all history read.
    is_bare = "coalesce(name, number::varchar) similar to '-?[0-9]+'"
    if not state.fetch_once(f"select 1 from {recent} where {is_bare} limit 1"):
        return {}
    if not state.fetch_once(f"select 1 from {rows} where name is not null limit 1"):
        return {}
    query = sql.render(
        "views/people",
        rows=rows,
        start=period[0],
        end=period[1],
        searched_from=searched[0],
        searched_to=searched[1],
    )
    return dict(state.fetch_once(query))


def _held(state: State, top: str, name: str, since: int) -> str:
    """Each `host`'s `name` and `number` that owned something since a time, with `held_from` and `held_to`."""
    columns = [name, _NUMBERS[name], "valid_from", "valid_to"]
    values = {"name": Term(f"${name}"), "number": Term(f"${_NUMBERS[name]}"), **lifetimes.terms(state)}
    selects = (
        f"select host, {select_list(values, its)} from {rows}"
        for rows, its in summaries.counted(state, top, columns, [], since)
    )
    return sql.union(selects, {})
