"""When a scan last went over each path.

A source's document has the time of its last full scan. The refreshes since then are rows of the run log.
A scan from a list of changes goes over no folder: it dates only the versions that it begins.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fsarchive import names, sql
from fsarchive.repository.catalog import Source
from fsarchive.tables.spans import Span

_SHORT = 2500  # characters of SQL that a listing spends on naming its refreshed folders
_FEW = 24  # refreshed folders, against which it is quicker to hold each row than to look it up


@dataclass(frozen=True)
class Checked:
    times: Mapping[str, Mapping[str, int]]  # by source and path: its last full scan, and the later refreshes
    scans: Callable[[], str]  # the sources' scans, as SQL

    def at(self, source: Source, path: str) -> int:
        """For a folder above the source's root, it is the time of the root."""
        times = self.times[source.id]
        if len(times) == 1:
            return max(times.values())
        return max(times.get(folder, 0) for folder in (source.root, *names.ancestors(path), path))

    def refreshed(self, source: Source, top: str) -> Iterator[str]:
        """The folders beneath a folder that were scanned after it."""
        prefix, time = top.rstrip("/") + "/", self.at(source, top)
        return (path for path, its in self.times[source.id].items() if its > time and path.startswith(prefix))

    def sql(self, sources: Sequence[Source], span: Span) -> str:
        """The time for a row in the span. If there are several sources, the row needs a `source`."""
        whole = by_source({source.id: self.at(source, span.top) for source in sources})
        its_source = sql.literal(sources[0].id) if len(sources) == 1 else "source"
        return self.with_refreshes(whole, its_source, sources, span)

    def with_refreshes(self, whole: str, its_source: str, sources: Sequence[Source], span: Span) -> str:
        """`whole` is SQL for the time at the span's top."""
        if span.levels == 0:
            return whole
        distinct = {source.id: source for source in sources if len(self.times[source.id]) > 1}
        inside = [(source, path) for source in distinct.values() for path in self.refreshed(source, span.top)]
        start = len(span.top.rstrip("/")) + 1
        if span.levels == 1:
            inside = [(source, path) for source, path in inside if path.find("/", start) < 0]
        if not inside:
            return whole
        is_short = span.levels == 1 and sum(len(path) - start + 22 for _, path in inside) <= _SHORT
        if not is_short or len(distinct) > 1:
            looked_up = last_covered(whole, its_source, f"({refreshes(self.scans())})")
            if len(inside) > _FEW:
                return looked_up
            return f"if({' or '.join(_may_be_within(path) for _, path in inside)}, {looked_up}, {whole})"
        # A listing of one folder would be over sooner than the log is read.
        [source_id] = distinct
        times = [self.times[source_id][path] for _, path in inside]
        number = f"list_position({sql.texts([path[start:] for _, path in inside])}, name)"
        is_inside = f"{its_source} = {sql.literal(source_id)} and parent = {sql.literal(span.top)}"
        return f"greatest({whole}, make_timestamptz(if({is_inside}, '{times}'::bigint[], [])[{number}]))"


def _may_be_within(folder: str) -> str:
    return f"starts_with(parent, {sql.literal(folder)}) or name = {sql.literal(names.split(folder)[1])}"


def of_version(covered: str) -> str:
    """SQL for when a current row was last seen, given when a scan last went over its path."""
    return f"greatest(valid_from, {covered})"


def last_scans(scans: str) -> str:
    """The table of `Checked.times`: `source`, `path`, `time` and `is_full`."""
    return f"({sql.render('views/last_scans', scans=scans)})"


def refreshes(scans: str) -> str:
    """The refreshes as one value, for `last_covered`."""
    return sql.render("views/refreshes", last_scans=last_scans(scans))


def last_covered(whole: str, its_source: str, refreshes: str) -> str:
    return sql.render("views/last_covered", whole=whole, source=its_source, refreshes=refreshes)


def by_source(times: Mapping[str, int], default: int | None = None) -> str:
    """SQL for the time of a row's `source`. Without a default, every source must be given."""
    distinct = {*times.values(), default} - {None}
    if len(distinct) < 2:
        return sql.timestamp(next(iter(distinct), None))
    values = sql.texts([str(time) for time in times.values()])
    found = f"({values})[list_position({sql.texts(list(times))}, source)]::bigint"
    return f"make_timestamptz(coalesce({found}, {sql.literal(default)}))"
