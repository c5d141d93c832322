"""What a report is asked about, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from fsarchive import names, sql, times
from fsarchive.output import charts
from fsarchive.query.listing import labels_left_out, why_incomplete
from fsarchive.query.places import Place
from fsarchive.tables import spans
from fsarchive.units import counted, first_few
from fsarchive.views import volumes
from fsarchive.views.filter import Filter
from fsarchive.views.index.sums import Sums
from fsarchive.views.state import State
from fsarchive.views.stays import unchanging_tags
from fsarchive.views.tags import Tags


@dataclass(frozen=True)
class Report:
    query: str
    chart: charts.Chart
    notes: Callable[[], Iterable[str]] = tuple


@dataclass(frozen=True)
class Scope:
    everywhere: State
    place: Place
    filter: Filter = field(default_factory=Filter)
    fixed_tags: Tags | None = None

    @cached_property
    def whole(self) -> State:
        """The sources that reach the place, with nothing left out by the filter."""
        return self.everywhere.on(self.place.host).narrowed(
            lambda source: self.place.span.reaches(source.root)
        )

    @cached_property
    def sums(self) -> Sums:
        return Sums(self.whole, self.place.path, self.filter, self.tags)

    @cached_property
    def tags(self) -> Tags:
        return self.fixed_tags or self.everywhere.on(self.place.host).tags

    @property
    def entries(self) -> str:
        return self.filter.kept(self.whole.entries(self.place.span), self.tags, self.whole.at)

    @property
    def scanned_at(self) -> int | None:
        return self.whole.at or max((source.scanned_at for source in self.whole.sources), default=None)

    def with_unchanging_tags(self) -> "Scope":
        return replace(
            self, fixed_tags=self.fixed_tags or unchanging_tags(self.everywhere.on(self.place.host))
        )

    def lenient(self, *but: str) -> "Scope":
        """Withheld columns read as null, except for those named and those that the filter needs."""
        return replace(self, everywhere=self.everywhere.lenient(*but, *self.filter.stored_columns))

    def __str__(self) -> str:
        where = ", ".join(
            filter(None, (str(self.place) if self.place.host else "All hosts", str(self.filter)))
        )
        return names.printable(
            f"{where}, as of {times.format_time(self.scanned_at)[:10]}" if self.scanned_at else where
        )

    def notes(self) -> Iterator[str]:
        """Remarks that apply to any report on this scope."""
        state = self.whole
        if state.fetch(f"select 1 from {state.directories(spans.only(self.place.path))} where not complete"):
            yield why_incomplete(state)
        yield labels_left_out(self.everywhere, self.place)
        yield from self.unknown_tags(self.filter.tags)
        if self.filter and not state.fetch(f"select 1 from {self.entries} limit 1"):
            yield names.printable(f"Nothing here has the {self.filter}. Values must match exactly.")
        yield self.unsized()

    def unsized(self) -> str:
        imported = self.whole.narrowed(lambda source: source.is_imported)
        if not imported.sources or "size" in imported.columns.withheld:
            return ""
        files = Sums(imported, self.place.path, replace(self.filter, kind="file"), self.tags)
        [(count,)] = imported.fetch(f"from {files.by({}, 'unsized')}")
        return f"Not counted in the bytes, as no size was listed: {counted(count, 'file')}." if count else ""

    def excluded(self) -> str:
        patterns = sorted(
            {p for s in self.whole.sources for p in (*s.settings.exclude, *s.settings.host_exclude)}
        )
        text = f"The scans leave out what matches {', '.join(patterns)}. That may be in any folder, and may be in use."
        return names.printable(text) if patterns else ""

    def unknown_tags(self, keys: Iterable[str]) -> Iterator[str]:
        for key in self.tags.unknown(keys):
            yield names.printable(f"No path here has a tag '{key}'; `fsarchive tag list` shows the tags.")

    def access_times(self) -> str:
        """Says so where a file's last use is only its last modification."""
        state, path = self.whole, sql.literal(self.place.path)
        mounts = volumes.rows(state.scans(), volumes.mounts_of(state.sources))
        latest = (
            f"select host, mount_point, arg_max(keeps_atime, scanned_at) as keeps from {mounts} group by all"
        )
        holder = (
            f"mount_point = max(mount_point) filter (is_within({path}, mount_point)) over (partition by host)"
        )
        without = f"select host, mount_point from ({latest}) qualify not keeps and ({holder} or is_within(mount_point, {path}))"
        unrecorded = (
            f"select host, path_of(parent, name) from {state.totals(spans.ROOTS)} "
            "where newest_mtime is not null and newest_atime is null and total_size is distinct from 0"
        )
        places = [
            f"{host}:{path}" for host, path in state.fetch(f"({without}) union ({unrecorded}) order by all")
        ]
        text = f"No access times are kept on {first_few(places, 3)}, so a file there may have been read since it was last modified."
        return names.printable(text) if places else ""
