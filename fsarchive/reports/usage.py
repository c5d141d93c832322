"""Who uses what, now."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from fsarchive import sql
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.output import charts
from fsarchive.query import keys
from fsarchive.query.keys import By, Key
from fsarchive.query.notes import on_grouped_values, unknown_tags
from fsarchive.reports import money
from fsarchive.reports.report import Report, Scope
from fsarchive.views import terms
from fsarchive.views.sums import Keys
from fsarchive.views.terms import Term

_PEOPLE = {"owner": ("owner", terms.OWNER), "group": ("group_name", terms.GROUP)}
_CLOCKS = ("used", "atime", "mtime", "ctime")
# Quotas count a hard-linked file once, and the blocks of folders too.
_AS_QUOTAS = ("distinct_files", "dirs", "distinct_size", "allocated")
_SHARE = "size / nullif(sum(size) over (), 0) as share"


ByKeys = Annotated[
    By,
    Help(f"any of {', '.join(keys.TERMS)}, tag:KEY and a derived NAME.COLUMN, with commas (owner).", "KEYS"),
]
ByPeople = Annotated[str, Help("owner or group.", "KEYS")]


def usage(scope: Scope, by: ByKeys = "owner") -> Report:
    """Who or what uses the space."""
    chosen = keys.parse(by)
    rows = (
        f"select {columns_of(chosen)}, distinct_files as files, distinct_size as size, allocated "
        f"from {scope.sums.by(keys_of(chosen), *_AS_QUOTAS)} where distinct_files > 0 or (dirs > 0 and allocated is not null)"
    )
    query = f"select *, {_SHARE} from ({rows}) order by size desc nulls last, {order_of(chosen)}"

    def notes() -> list[str]:
        return [
            *unknown_tags(scope.tags, (key.tag for key in chosen if key.tag)),
            *on_grouped_values(scope.whole, scope.sums, (key.derived for key in chosen if key.derived)),
            *(scope.coverage.notes_on_use() if any(key.term == terms.AGE for key in chosen) else ()),
        ]

    labels = [key.name for key in chosen]
    return Report(query, partial(charts.by_keys, f"Space by {' and '.join(labels)}", labels, "size"), notes)


def owners(
    scope: Scope,
    by: ByPeople = "owner",
    price: Annotated[money.Price | None, Help("the cost of a TB.", "N")] = None,
) -> Report:
    """Files, folders and bytes by owner."""
    name, term = _people(by)
    cost = ""
    if price is not None:
        cost = f", {money.cost(money.charge('coalesce(space, 0)', money.given_rate(price)))} as cost"
    rows = f"select *, coalesce(distinct_size, 0) as size from {scope.sums.by({name: term}, *_AS_QUOTAS, 'space')}"
    query = f"select {name}, distinct_files as files, dirs, size, allocated, {_SHARE}{cost} from ({rows}) order by size desc, 1"
    return Report(query, partial(charts.bars, f"Space by {by}", name, "size"))


def age(
    scope: Scope,
    by: ByPeople = "owner",
    time: Annotated[
        Literal["mtime", "atime", "ctime", "used"], Help("which time (used: the later of atime and mtime).")
    ] = "used",
) -> Report:
    """Files and bytes by owner and age."""
    name, term = _people(by)
    if time not in _CLOCKS:
        raise UsageError(f"{option('time')} is one of {', '.join(_CLOCKS)}, not '{time}'")
    sums = _of_files(scope, {name: term, "class": terms.age_by(time)})
    query = (
        f"with sums as materialized {sums} "  # else DuckDB adds up twice, for the window
        f"select {name}, coalesce(class, '{terms.UNKNOWN}') as age, files, size "
        "from sums "
        f"order by sum(size) over (partition by {name}) desc, 1, list_position({sql.literal(terms.AGES)}, class)"
    )
    chart = partial(charts.ages, f"Time since last {'use' if time == 'used' else time}, by {by}", name)
    coverage = scope.coverage
    return Report(
        query, chart, coverage.notes_on_use if time in ("used", "atime") else lambda: [coverage.age()]
    )


def types(scope: Scope) -> Report:
    """Files and bytes by extension."""
    query = f"select *, {_SHARE} from {_of_files(scope, {'ext': keys.TERMS['ext']})} order by size desc, ext"
    return Report(query, partial(charts.bars, "Space by file type", "ext", "size"))


def keys_of(chosen: list[Key]) -> Keys:
    """For `Sums.by`. A tag's key could be the name of any other column."""
    return {f"key{number}": key.term or key.tag or "" for number, key in enumerate(chosen)}


def columns_of(chosen: list[Key]) -> str:
    return ", ".join(key.shown(f"key{number}") for number, key in enumerate(chosen))


def order_of(chosen: list[Key]) -> str:
    return ", ".join(str(number + 1) for number in range(len(chosen)))


def _of_files(scope: Scope, by: Keys) -> str:
    return replace(scope, filter=replace(scope.filter, kind="file")).sums.by(by, "files", "size")


def _people(by: str) -> tuple[str, Term]:
    if by not in _PEOPLE:
        raise UsageError(f"{option('by')} is one of {', '.join(_PEOPLE)}, not '{by}'")
    return _PEOPLE[by]
