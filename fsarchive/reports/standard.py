"""The short reports. Each is one SQL file, a few options and a chart."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from fsarchive import sql, units
from fsarchive.copies import counts
from fsarchive.errors import UsageError, option
from fsarchive.output import charts
from fsarchive.query import ages
from fsarchive.reports import over_time
from fsarchive.reports.report import Report, Scope
from fsarchive.reports.usage import IS_DIR
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views.index.sums import Term, column, sums

_PEOPLE = {"owner": ("owner", "uid"), "group": ("group_name", "gid")}
_IS_FILE = Term("kind = 'file'", ("kind",))
_CLOCKS = {clock: f"{clock}_day" for clock in ("used", "atime", "mtime", "ctime")}


def owners(scope: Scope, by: str = "owner", price: float | str | None = None) -> Report:
    name, number = _choice("by", by, _PEOPLE)
    cost = "" if price is None else f", coalesce(charged, 0) / 1e12 * {_price(price)!r} as cost"
    counted = sums(
        scope.state,
        scope.place.path,
        {each: column(each) for each in (name, number, "kind")},
        links_once=True,
    )
    query = sql.render("reports/owners", sums=counted, name=name, number=number, cost=cost)
    return Report(query, partial(charts.bars, f"Space by {by}", name, "size"))


def age(scope: Scope, by: str = "owner", time: str = "used") -> Report:
    name, number = _choice("by", by, _PEOPLE)
    keys = {name: column(name), number: column(number), "rank": ages.rank(_choice("time", time, _CLOCKS))}
    counted = sums(scope.state, scope.place.path, keys, where=[_IS_FILE])
    query = sql.render("reports/age", sums=counted, name=name, number=number, age=ages.name_of("rank"))
    chart = partial(charts.ages, f"Time since last {'use' if time == 'used' else time}, by {by}", name)
    return Report(query, chart, lambda: [scope.access_times()] if time in ("used", "atime") else [])


def types(scope: Scope) -> Report:
    counted = sums(scope.state, scope.place.path, {"ext": column("ext")}, where=[_IS_FILE])
    return Report(
        sql.render("reports/types", sums=counted), partial(charts.bars, "Space by file type", "ext", "size")
    )


def sizes(scope: Scope) -> Report:
    return Report(sql.render("reports/sizes", entries=scope.entries), charts.size_classes)


def largest(scope: Scope, limit: int = 20) -> Report:
    return Report(_top_files(scope, "size", limit), partial(charts.bars, "Largest files", "path", "size"))


def recent(scope: Scope, limit: int = 20) -> Report:
    return Report(_top_files(scope, "mtime", limit), charts.recent)


def small_files(scope: Scope, max_size: int | str = "64K", limit: int = 20) -> Report:
    small = units.parse_size(max_size)
    title = f"Folders with most files of up to {units.format_size(small)}"
    query = sql.render("reports/small_files", entries=scope.entries, small=small, limit=int(limit))
    return Report(query, partial(charts.bars, title, "path", "small_files"))


def growth(scope: Scope) -> Report:
    return Report(sizes_at_scans(scope), charts.growth)


def sizes_at_scans(scope: Scope, measure: str = "size", where: Sequence[Term] = ()) -> str:
    """The column `total_size` holds the `measure`, which is `size` or `allocated`."""
    state, place = scope.whole, scope.place
    if place.kind != "dir":
        raise UsageError(f"{place} is not a folder; `fsarchive history` shows how a file grew")
    tops = (
        f"from {state.only(source).total_versions(spans.only(max(source.root, place.path, key=len)))}"
        for source in state.sources
    )
    totals = sql.union(
        [f"from {state.narrowed(lambda _: False).total_versions(spans.EVERYTHING)}", *tops], {}
    )
    fragments = {"scans": state.scans(), "sources": state.source_rows(), "path": sql.literal(place.path)}
    query = sql.render("reports/growth", totals=totals, measure=measure, **fragments)
    if not (scope.selection or where):
        return query
    held = over_time.held(
        scope.with_unchanging_tags(), EARLIEST, {"is_dir": IS_DIR}, [], links_once=False, where=where
    )
    return sql.render("reports/selected_growth", held=held, growth=query, measure=measure)


def audit(scope: Scope) -> Report:
    return Report(sql.render("reports/audit", entries=scope.entries), charts.findings)


def copies(scope: Scope, min_copies: int = 2) -> Report:
    if min_copies < 1:
        raise UsageError(f"{option('min_copies')} must be at least 1")
    among = f"(host, path) in (select (host, path) from {scope.entries})" if scope.selection else "true"
    query, advice = counts.too_few(scope.everywhere, scope.place, min_copies, among)
    return Report(query, charts.copies, lambda: [advice()])


def _top_files(scope: Scope, order: str, limit: int) -> str:
    state = scope.state.lenient(order, *(column for pair in scope.selection.people() for column in pair))
    return state.columns.without_withheld(
        sql.render(
            "reports/top_files", entries=state.entries(scope.place.span), order=order, limit=int(limit)
        )
    )


def _price(price: float | str) -> float:
    with suppress(ValueError):
        if 0 <= float(price) < float("inf"):
            return float(price)
    raise UsageError(f"{option('price')} is the cost of one TB, and cannot be {price}")


def _choice(name: str, value: str, choices: dict[str, Any]) -> Any:
    if value not in choices:
        raise UsageError(f"{option(name)} is one of {', '.join(choices)}, not '{value}'")
    return choices[value]
