"""When a scan last went over each path.

A source's document has the time of its last full scan. The refreshes since then are rows of the run log.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from fsarchive import names, sql
from fsarchive.repository.catalog import Source
from fsarchive.tables.spans import Span

_FEW = 24


@dataclass(frozen=True)
class Checked:
    times: Mapping[str, Mapping[str, int]]  # by source and path: its last full scan, and the later refreshes
    scans: Callable[[], str]  # the run log, as SQL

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
        """`whole` is SQL for the time at the span's top. The log is read only if a refresh lies in the span."""
        refreshed = {source.id: source for source in sources if len(self.times[source.id]) > 1}
        if span.levels == 0 or not refreshed:
            return whole
        inside = (
            (s, path)
            for s in refreshed.values()
            for path in self.refreshed(s, span.top)
            if span.reaches(path)
        )
        if not (first := list(islice(inside, _FEW + 1))):
            return whole
        if span.levels is None or len(first) > _FEW:
            return last_covered(whole, its_source, f"({refreshes(self.scans())})")
        # A listing of one folder is over sooner than the log is read.
        keys, times = [path + s.id for s, path in first], [self.at(s, path) for s, path in first]
        depths = sorted({names.depth(path) for _, path in first})
        return last_covered(
            whole, its_source, f"{{keys: {sql.literal(keys)}, times: {times}, depths: {depths}}}"
        )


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
