"""What one reader sees of one commit at one time, as SQL over just the files that can hold the answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

from fsarchive import labels, names, schema, sql
from fsarchive.schema import Columns
from fsarchive.sql import literal, timestamp
from fsarchive.store import duck, spans
from fsarchive.store.catalog import Catalog, File, Source, Table
from fsarchive.store.folder import Snapshot, Store
from fsarchive.store.spans import EVERYTHING, Span
from fsarchive.times import EARLIEST

_ORIGIN: Columns = {"host": "VARCHAR", "source": "VARCHAR", "visibility": "VARCHAR"}
_VERSIONS: Columns = _ORIGIN | schema.ENTRY_HISTORY | {"checked_at": "TIMESTAMPTZ"}
_TOTALS: Columns = _ORIGIN | schema.TOTAL_HISTORY


@dataclass(frozen=True)
class State:
    store: Store
    catalogs: tuple[Catalog, ...]
    at: int | None = None  # None: now
    portable: bool = False  # name files from the archive's folder

    @staticmethod
    def seen_with(snapshot: Snapshot, auths: labels.Auths) -> "State":
        return State(snapshot.store, tuple(c for c in snapshot.catalogs() if labels.allows(c.label, auths)))

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with duck.translated_errors(), self.store.engine.cursor() as cursor:
            return cursor.execute(query).fetchall()

    @cached_property
    def sources(self) -> list[Source]:
        return [source for catalog in self.catalogs for source in catalog.sources]

    @property
    def hosts(self) -> list[str]:
        return sorted({source.host for source in self.sources})

    def narrowed(self, keep: Callable[[Source], bool]) -> "State":
        catalogs = (replace(c, sources=tuple(filter(keep, c.sources))) for c in self.catalogs)
        return replace(self, catalogs=tuple(catalogs))

    def on(self, *hosts: str | None) -> "State":
        """Only these hosts; None stands for all."""
        return self.narrowed(lambda source: source.host in hosts or None in hosts)

    def as_of(self, at: int | None) -> "State":
        return replace(self, at=at)

    def read(self, files: Iterable[File], columns: Columns) -> str:
        return duck.read_parquet(None if self.portable else self.store.path, [f.path for f in files], columns)

    def verify(self, span: Span) -> None:
        """Check the files that hold these entries, since Parquet alone does not notice every flipped bit."""
        for source in (source for source in self.sources if span.reaches(source.root)):
            past = (
                file for file in source.entries.history if self.at is not None and (file.until or 0) > self.at
            )
            for file in filter(span.overlaps, (*source.entries.current, *past)):
                self.store.verify(file)

    def entries(self, span: Span = EVERYTHING) -> str:
        """The paths that exist, with the columns of `versions`."""
        return self._described(self._select("entries", span, since=self.at), self._holding)

    def versions(self, span: Span = EVERYTHING, since: int = EARLIEST) -> str:
        """Every version so far. Those that ended by `since` may be left out."""
        rows = self._select("entries", span, since)
        return self._described(rows, "true" if self.at is None else f"valid_from <= {timestamp(self.at)}")

    def totals(self, span: Span = EVERYTHING) -> str:
        """Each source's own counts for its folders."""
        return (
            f"(from {sql.union(self._select('totals', span, since=self.at), _TOTALS)} where {self._holding})"
        )

    def total_versions(self, span: Span) -> str:
        return sql.union(self._select("totals", span, since=EARLIEST), _TOTALS)

    def directories(self, span: Span = EVERYTHING) -> str:
        """Counts for folders, with the sources rooted beneath them added in."""
        nested = self.narrowed(lambda s: names.within(s.root, span.top) and s.root != span.top)
        if not nested.sources:
            return f"({sql.render('store/directories', totals=self.totals(span))})"
        junctions = {folder for source in nested.sources for folder in names.ancestors(source.root)}
        roots = [self.narrowed(source.__eq__).totals(spans.only(source.root)) for source in nested.sources]
        # Only a source that holds a junction can have a row for one.
        outer = self.narrowed(lambda source: source.root in junctions)
        joined = sql.render(
            "store/junctions",
            own=self.totals(span),
            roots=sql.union((f"from {root}" for root in roots), _TOTALS),
            recorded=outer.totals(spans.among(junctions)),
            links=self._sharing_links(span.top).entries(spans.beneath(span.top)),
            in_span=span.condition,
        )
        return f"({sql.render('store/directories', totals=f'({joined})')})"

    def _sharing_links(self, top: str) -> "State":
        """The sources under a folder that may hold names of one file."""
        linked = [s for s in self.sources if s.has_links and spans.beneath(top).reaches(s.root)]
        hosts = [source.host for source in linked]
        return self.narrowed(lambda source: source in linked and hosts.count(source.host) > 1)

    def scans(self) -> str:
        """The run log, with the scans that a source inherited when it was split off."""
        logged = self.read((file for catalog in self.catalogs for file in catalog.scans), schema.SCANS)
        begun = (
            row if self.store.is_alive(lease) else row | {"status": "interrupted"}
            for catalog in self.catalogs
            for lease, row in catalog.running.items()
        )
        running = sql.rows(schema.SCANS, begun)
        return f"(from (from {logged} union all from {running}) where {self._dated})"

    def errors(self) -> str:
        logged = self.read((file for catalog in self.catalogs for file in catalog.errors), schema.ERRORS)
        return f"(select s.host, e.* from {logged} e join {self.source_rows()} s on e.source = s.id where {self._dated})"

    def open_errors(self) -> str:
        """The errors that no later scan has put right."""
        return f"({sql.render('store/open_errors', errors=self.errors(), scans=self.scans())})"

    def source_rows(self) -> str:
        columns = dict.fromkeys(("id", "host", "root", "machine"), "VARCHAR")
        return sql.rows(columns, ({name: getattr(s, name) for name in columns} for s in self.sources))

    @property
    def _dated(self) -> str:
        return "true" if self.at is None else f"scanned_at <= {timestamp(self.at)}"

    @property
    def _holding(self) -> str:
        at = timestamp(self.at)
        return "true" if self.at is None else f"valid_from <= {at} and (valid_to is null or valid_to > {at})"

    @staticmethod
    def _described(rows: Iterable[str], condition: str) -> str:
        return f"({sql.render('store/entries', stored=sql.union(rows, _VERSIONS), condition=condition)})"

    def _select(self, name: Literal["entries", "totals"], span: Span, since: int | None) -> Iterator[str]:
        """A table's current rows and, given `since`, the history files that reach past it."""
        for catalog in self.catalogs:
            for source in (source for source in catalog.sources if span.reaches(source.root)):
                table: Table = getattr(source, name)
                origin = f"{literal(source.host)} as host, {literal(source.id)} as source"
                now = then = f"{origin}, {literal(catalog.label)} as visibility, *"
                now += ", null::timestamptz as valid_to"
                if name == "entries":
                    now += (
                        f", null::varchar as ended, coalesce(last_seen, {last_covered(source)}) as checked_at"
                    )
                    then += ", last_seen as checked_at"
                past = [file for file in table.history if since is not None and (file.until or 0) > since]
                for (columns, files), part in product(((now, table.current), (then, past)), span.ranges):
                    if picked := list(filter(part.overlaps, files)):
                        yield f"select {columns} from {self.read(picked, {})} where {part.condition}"


def last_covered(source: Source) -> str:
    """When a scan last went over a row's path, as SQL."""
    refreshed = sorted(source.checked.keys() - {source.root}, reverse=True)
    cases = [
        f"when {spans.subtree(path).condition} then {timestamp(source.checked[path])}" for path in refreshed
    ]
    whole = timestamp(source.checked.get(source.root))
    return f"case {' '.join(cases)} else {whole} end" if cases else whole
