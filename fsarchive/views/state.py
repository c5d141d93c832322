"""What one reader sees of one commit at one time, as SQL over just the files that can hold the answer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, Protocol

from fsarchive import schema, sql
from fsarchive.repository import registry
from fsarchive.repository.catalog import Catalog, Source
from fsarchive.repository.file_store import FileStore
from fsarchive.schema import Columns
from fsarchive.sql import literal
from fsarchive.storage import duck
from fsarchive.storage.files import File
from fsarchive.tables import spans
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.times import EARLIEST, LATEST
from fsarchive.views import tag_log
from fsarchive.views.checked import Checked, by_source, last_scans, of_version
from fsarchive.views.column_access import ColumnAccess
from fsarchive.views.source_rows import selects
from fsarchive.views.tags import Tags, periods_in

_ORIGIN: Columns = {"host": "VARCHAR", "source": "VARCHAR", "visibility": "VARCHAR"}
_VERSIONS: Columns = _ORIGIN | schema.ENTRY_HISTORY | dict.fromkeys(("checked_at", "used"), "TIMESTAMPTZ")
_TOTALS: Columns = _ORIGIN | schema.TOTAL_HISTORY
_KEPT_ANSWERS = 32


@dataclass(frozen=True)
class State:
    """A `Reader` makes one to answer from, and `unfiltered` one to edit the record by."""

    store: FileStore
    catalogs: tuple[Catalog, ...]
    columns: ColumnAccess
    at: int | None = None  # None: now
    portable: bool = False  # name files from the archive's folder
    hidden: tuple[Source, ...] = ()  # those that this reader could open with other auths
    has_damaged_label: bool = False  # or a lost source; either way, not all sources are known
    user: "UserFilter | None" = None  # if set, the rows are only those that this user could see on disk
    _unnarrowed: tuple[Catalog, ...] | None = field(default=None, compare=False, repr=False)

    def withheld_as_null(self, *but: str) -> "State":
        """Withheld columns read as null instead of failing, except for those named."""
        return replace(self, columns=replace(self.columns, nulled=self.columns.withheld.keys() - but))

    def withheld_as_errors(self) -> "State":
        return replace(self, columns=replace(self.columns, nulled=frozenset()))

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        with self.store.database.cursor() as cursor, duck.within_deadline(cursor):
            return cursor.execute(query).fetchall()

    def fetch_once(self, query: str) -> list[tuple[Any, ...]]:
        """For small answers that many queries need. Files never change, so neither does the answer."""
        answers = self.store.answers
        if (rows := answers.get(query)) is None:
            if len(answers) >= _KEPT_ANSWERS:
                answers.clear()
            rows = answers[query] = self.fetch(query)
        return rows

    @cached_property
    def sources(self) -> list[Source]:
        return [source for catalog in self.catalogs for source in catalog.sources]

    @cached_property
    def tags(self) -> Tags:
        if not self.user and not any(catalog.has_tags for catalog in self.catalogs):
            return Tags(dict)
        return Tags(lambda: periods_in(self.store, self.tag_history()))

    def taggings(self) -> str:
        rows = self.user.taggings if self.user else partial(tag_log.rows, self.store, portable=self.portable)
        return sql.union((f"from {rows(catalog)}" for catalog in self.catalogs), schema.TAGS)

    def tag_history(self, at: int | None = None) -> str:
        return tag_log.history(self.taggings(), tag_log.pruned(self.sources), at)

    @property
    def hosts(self) -> list[str]:
        return sorted({source.host for source in self.sources})

    def narrowed(self, keep: Callable[[Source], bool]) -> "State":
        catalogs = (replace(c, sources=tuple(filter(keep, c.sources))) for c in self.catalogs)
        return replace(self, catalogs=tuple(catalogs), _unnarrowed=self._unnarrowed or self.catalogs)

    def widened(self) -> "State":
        """With all the sources that it had before it was narrowed."""
        return replace(self, catalogs=self._unnarrowed or self.catalogs)

    def only(self, source: Source) -> "State":
        return self.narrowed(lambda other: other.id == source.id)

    def on(self, *hosts: str | None) -> "State":
        """Only these hosts; None stands for all."""
        return self.narrowed(lambda source: source.host in hosts or None in hosts)

    def shown(self, rows: str, span: Span) -> str:
        """Filter rows that stand for present entries by the user's rules."""
        return self.user.shown(self, rows, span) if self.user else rows

    def as_of(self, at: int | None) -> "State":
        return self if at == self.at else replace(self, at=at)

    @cached_property
    def checked(self) -> Checked:
        """When each path was last scanned, at the state's time."""
        at = LATEST if self.at is None else self.at
        times = {s.id: {s.root: min(s.fully_scanned_at, s.last_kept_time(at))} for s in self.sources}
        in_log = {s.id for s in self.sources if s.has_refreshes or at < s.fully_scanned_at}
        if in_log:
            rows = last_scans(replace(self, portable=False).scans())
            logged = self.fetch_once(
                f"select source, map(list(path), list(time)) from {rows} group by source"
            )
            times |= {source: times[source] | its for source, its in logged if source in in_log}
        return Checked(times, self.scans)

    def read(self, files: Iterable[File], columns: Columns, *, numbered: bool = False) -> str:
        # A user's view needs the permissions, and so withholds columns only once it has used them.
        stand_ins = (self.user.everything if self.user else self).columns.stand_ins
        return self.store.read(files, columns, stand_ins, portable=self.portable, numbered=numbered)

    def entries(self, span: Span = EVERYTHING) -> str:
        """The paths that exist, with the columns of `versions`."""
        return f"({sql.render('views/entries', stored=self.stored(span), also='')})"

    def versions(self, span: Span = EVERYTHING, since: int = EARLIEST) -> str:
        """Every version so far. Those that ended by `since` may be left out."""
        return f"({sql.render('views/entries', stored=self.stored(span, ever=True, since=since), also='')})"

    def stored(
        self, span: Span, *, ever: bool = False, since: int = EARLIEST, with_rights: bool = False
    ) -> str:
        """The rows of `entries` or `versions` without the computed columns, which are slow even to plan.

        `with_rights`, a user's rows also have `may_read`, and as `first_seen` the `valid_from` that was recorded.
        """
        rows = sql.union(self.selects("entries", span, since if ever else self.at), _VERSIONS)
        if self.user:
            rows = self.user.entries(self, rows, span, is_past=ever or self.at is not None)
            rows = rows if with_rights else f"(select * exclude (may_read, first_seen) from {rows})"
        if self.at is None:
            return rows
        # These columns are updated in place, so a later value has overwritten the one that held at that time.
        seen_later, time = f"checked_at > {self._time}", self._time
        # A scan from a list brings an access time up to date, but not `checked_at`.
        listed_later = literal([source.id for source in self.sources if (source.listed_at or 0) > self.at])
        may_be_later = f"({seen_later} or list_contains({listed_later}, source))"
        was_read = f"{may_be_later} and atime > greatest({time}, coalesce(ctime, mtime))"
        unstable = literal([source.id for source in self.sources if source.settings.ignore_inodes])
        known = (
            f"least(checked_at, {of_version(self.checked.sql(self.sources, span))}) as checked_at",
            *(f"if({was_read}, null, {column}) as {column}" for column in ("atime", "used")),
            f"if({seen_later} and ctime > {time} and list_contains({unstable}, source), null, ctime) as ctime",
        )
        holding = f"valid_from <= {time}" if ever else self._holding
        return f"(select * replace ({', '.join(known)}) from {rows} where {holding})"

    def has_versions(self, path: str) -> bool:
        """Whether a folder was ever recorded at a path, or anything beneath it."""
        rows = self.versions(spans.subtree(path))
        return bool(self.fetch(f"select 1 from {rows} where kind = 'dir' or path <> {literal(path)} limit 1"))

    def totals(self, span: Span = EVERYTHING) -> str:
        """Each source's own counts for its folders."""
        rows = sql.union(self.selects("totals", span, since=self.at), _TOTALS)
        rows = rows if self.at is None else f"(from {rows} where {self._holding})"
        return self.user.totals(self, rows, span) if self.user else rows

    def total_versions(self, span: Span) -> str:
        rows = sql.union(self.selects("totals", span, since=EARLIEST), _TOTALS)
        return self.user.total_versions(self, rows, span) if self.user else rows

    def scans(self) -> str:
        """The runs of the state's sources, including pruned scans and those inherited in a split."""
        ids = sql.texts([source.id for source in self.sources])
        return f"(from {self.run_log()} where source in (select unnest({ids})))"

    def run_log(self) -> str:
        """All that the catalogs have logged: also for sources that are left out, lost or were never made."""
        begun = (
            row if self.store.is_alive(lease) else row | {"status": "interrupted"}
            for catalog in self.catalogs
            for lease, row in catalog.running.items()
        )
        logged = self.log("scans", schema.SCANS)
        rows = f"(from (from {logged} union all from {sql.rows(schema.SCANS, begun)}) where {self._dated})"
        return self.user.logs.scans(self, rows) if self.user else rows

    def errors(self) -> str:
        logged = self.log("errors", schema.ERRORS)
        rows = f"(select s.host, e.* from {logged} e join {self.source_rows()} s on e.source = s.id where {self._dated})"
        return self.user.logs.errors(self, rows) if self.user else rows

    def log(self, name: Literal["scans", "errors"], columns: Columns) -> str:
        """Logs are small, so they are verified, and a damaged one is read from its spare."""
        files = defaultdict[tuple[str, ...], list[File]](list)  # by the sources that do not count in them
        for catalog in self.catalogs:
            files[tuple(self.store.superseded(catalog))] += map(self.store.verify, getattr(catalog, name))
        parts = []
        for ids, found in files.items():
            counted = f"source not in {literal(ids)}" if ids else "true"
            parts.append(f"from {self.read(found, columns)} where {counted}")
        return sql.union(parts, columns)

    def source_rows(self) -> str:
        columns = dict.fromkeys(("id", "host", "root"), "VARCHAR")
        return sql.rows(columns, ({name: getattr(s, name) for name in columns} for s in self.sources))

    @property
    def _time(self) -> str:
        """SQL for the state's time, for a row with a `source`.

        In a pruned period, it is the time of the last kept scan before it.
        """
        at = self.at or 0
        return by_source({s.id: s.last_kept_time(at) for s in self.sources if s.last_kept_time(at) != at}, at)

    @property
    def _dated(self) -> str:
        return "true" if self.at is None else f"scanned_at <= {self._time}"

    @property
    def _holding(self) -> str:
        return f"valid_from <= {self._time} and (valid_to is null or valid_to > {self._time})"

    def selects(self, name: str, span: Span, since: int | None) -> Iterator[str]:
        """The rows of any of the sources' tables, before a user's rules and the state's time apply."""
        labelled = [(catalog.label, source) for catalog in self.catalogs for source in catalog.sources]
        table, checked = registry.SOURCE_TABLES[name], self.as_of(None).checked if name == "entries" else None
        return selects(partial(self.read, numbered=True), table, labelled, span, since, checked)


class UserLogs(Protocol):
    def scans(self, state: State, rows: str) -> str: ...
    def errors(self, state: State, rows: str) -> str: ...
    def closed_as_errors(self, state: State, *, ever: bool = False) -> str: ...


class UserFilter(Protocol):
    """What a state asks of one user's permissions. `permissions.view` answers, and explains each method."""

    name: str
    uid: int | None
    hosts: frozenset[str]
    everything: State

    @property
    def logs(self) -> UserLogs: ...
    @property
    def unknown_rights(self) -> list[str]: ...
    def entries(self, state: State, rows: str, span: Span, *, is_past: bool) -> str: ...
    def shown(self, state: State, rows: str, span: Span) -> str: ...
    def totals(self, state: State, rows: str, span: Span) -> str: ...
    def total_versions(self, state: State, rows: str, span: Span) -> str: ...
    def taggings(self, catalog: Catalog) -> str: ...
    def borders(self, source_id: str, top: str) -> dict[str, bool]: ...
    def was_closed(self, state: State, span: Span) -> bool: ...
    def may_read(self, state: State, span: Span) -> bool: ...
