"""Where did my data go? What has become of the files that left a place, as of the last scans."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from fsarchive import names, sql, times
from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import ContentReader
from fsarchive.copies import departures
from fsarchive.copies.departures import EVERYWHERE
from fsarchive.copies.evidence import Evidence, advice, independence, is_stale, packed
from fsarchive.errors import option
from fsarchive.output.result import Result
from fsarchive.query.coverage import Coverage
from fsarchive.query.places import Place
from fsarchive.storage import duck
from fsarchive.units import counted, format_size, lines
from fsarchive.views import members
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.filter import Filter
from fsarchive.views.folder_ends import history_of
from fsarchive.views.run_log import storing_sources
from fsarchive.views.state import State

_PROBLEMS = ("lost", "unknown")
_STATUSES = (*_PROBLEMS, "moved", "elsewhere", "packed", "stored")
_HASHES = ("sha256", "sparse_digest", "md5")
_EXCLUDED = sql.literal("scans have left it out since, so it may still be there")
_GONE_SINCE = sql.literal("it may be a file that another scan has found gone; scan it again")
# A content may have thousands of copies, and as many files that seek it.
_BEST_FEW = (
    f"qualify row_number() over (partition by {sql.listed(_HASHES)}, source, doubt is null, fleeting is null "
    "order by checked_at desc, path) = 1"
)


def departed(
    state: State, place: Place, since: int | None = None, kept: Filter | None = None, *, every: bool = True
) -> Result:
    """A row for each time that a file left a path in the place.

    Without `every`, only the lost and unknown files, each under the last name that it had there.
    """
    state = state.withheld_as_errors()
    evidence = Evidence(state)
    with state.store.database.cursor() as db, duck.within_deadline(db), ExitStack() as tables:
        left = tables.enter_context(departures.departures(db, evidence, place, since, kept or Filter()))
        search = _Search(evidence, left, db, lambda query: tables.enter_context(duck.named(db, query)))
        rows = search.table(search.fates())
        counts = search.fetch(
            f"select status, count(*), sum(size) from {rows} where is_last_name group by status"
        )
        unhashed = [source for (source,) in search.fetch(f"select distinct source from {search.rivalled}")]
        wanted = "true" if every else f"is_last_name and status in {_PROBLEMS}"
        order = "status <> 'lost', status <> 'unknown', size desc, host, path, left_at"
        found = db.sql(
            f"select * exclude (is_last_name) from {rows} where {wanted} order by {order}"
        ).to_arrow_table()
    shown = ["status", "size", *(["host"] if len(state.hosts) > 1 else []), "path", "left_at"]
    shown += ["copy_host"] if len(state.hosts) > 1 else []
    shown += ["copy", *(["copy_volume", "copy_checked_at"] if every else []), "reason"]
    totals = {status: (count, size) for status, count, size in counts}

    def explain(_: Result) -> str:
        return lines(_notes(Coverage(state, place), since, totals, unhashed, every))

    return replace(Result.holding(found, shown=shown), _explain=explain)


@dataclass(frozen=True)
class _Search:
    """For the last contents of some departures, in files, in containers and among the stored bytes."""

    evidence: Evidence
    left: str
    db: duck.Connection
    table: Callable[[str], str]  # keeps a query's rows for the time of the search

    @property
    def state(self) -> State:
        return self.evidence.state

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()

    def fates(self) -> str:
        return sql.render(
            "copies/lost",
            departures=self.left,
            sought=self.sought,
            survivors=self.survivors,
            rivalled=self.rivalled,
            stored=f"({self._stored()})",
            excluded=_EXCLUDED,
        )

    @cached_property
    def sought(self) -> str:
        """Contents, by the `id` of their departure. `position` is 0 for the file itself, and else a member's."""
        wanted = f"(from {self.left} where not is_there and unsure is null)"
        columns = f"source, size, digest, sample_digest, {sql.listed(_HASHES)}"
        query = f"select id, 0 as position, {columns} from {wanted} where kind = 'file' and size is distinct from 0"
        if members.exist(self.state):
            is_wanted = f"(source, path, valid_from) in (select (source, path, valid_from) from {wanted})"
            files = keyed_files(history_of(self.state), ever=True, where=is_wanted)
            query += (
                f" union all select id, position, {columns} from {members.of(self.state, files, replaced=True)} "
                f"join (select id, source, path as container, valid_from from {wanted}) using (source, container, valid_from) "
                # A container in it counts as one file. An incomplete list shows nothing.
                "where kind not in ('dir', 'symlink') and size is distinct from 0 and not contains(route, '/') and error is null"
            )
        return self.table(query)

    @cached_property
    def inside(self) -> str | None:
        """The members that have the size of a sought content."""
        if not members.exist(self.state) or not self.fetch(f"from {self.sought} limit 1"):
            return None
        columns = "source, container, route, path, parent, name, kind, size, link_target, problem, sample_digest, digest"
        return self.table(
            f"select {columns}, {sql.listed(_HASHES)} from {members.entries(self.state, replaced=True)} "
            f"where kind = 'file' and (size in (select size from {self.sought}) or size is null "
            f"or exists (from {self.sought} where size is null))"
        )

    @cached_property
    def survivors(self) -> str:
        evidence, versions = self.evidence, self.state.versions()

        def like(rows: str, sought: str, columns: str) -> str:
            return f"from {rows} semi join (from {self.sought} where {sought}) using ({columns})"

        # Each is a join of its own, so that DuckDB reads little more than that hash, and nothing if none is sought.
        matches = [
            like(versions, "sha256 is not null", "sha256"),
            like(versions, "sparse_digest is not null", "sparse_digest"),
            like(versions, "digest is null and md5 is not null", "md5"),
            like(f"(from {versions} where sha256 is null and md5 is not null)", "digest is not null", "md5"),
        ]
        containers = ended = evidence.files(EVERYWHERE, f"(from {versions} where false)")
        in_containers = "(from files where false)"
        if self.inside:
            found = self.table(" union ".join(like(self.inside, "true", each) for each in _HASHES[:2]))
            paths = (
                f"(select source, parent_of(container) as parent, name_of(container) as name from {found})"
            )
            holding = f"(from {self.state.entries()} semi join {paths} using (source, parent, name))"
            containers = self.table(f"from {evidence.files(EVERYWHERE, holding)}")
            history = f"(from {history_of(self.state).versions()} semi join {containers} using (size))"
            ended = evidence.files(EVERYWHERE, history)
            in_containers = packed("(from files where role = 'container')", found)
        query = sql.render(
            "copies/survivors",
            departures=self.left,
            sought=self.sought,
            matches=evidence.files(EVERYWHERE, sql.union(matches, {})),
            containers=containers,
            ended_containers=ended,
            packed=in_containers,
            identified=evidence.identified("rows"),
            fleeting=evidence.fleeting(),
            independence=independence("mine", "facts"),
            is_stale=f"{is_stale('facts', 'mine')} and coalesce(facts.seen_at < mine.ctime, false)",
            at=departures.until(self.state),
            best_few=_BEST_FEW,
            excluded=_EXCLUDED,
            gone_since=_GONE_SINCE,
        )
        return self.table(query)

    @cached_property
    def rivalled(self) -> str:
        """The contents without a copy that a file of some `source` could have, as they have no kind of hash in common."""
        settled = f"(from {self.survivors} where copy.doubt is null)"
        kinds = ", ".join(f"if({each} is null, null, '{each} is null')" for each in _HASHES)
        sought = self.table(
            f"select *, concat_ws(' and ', {kinds}) as lacking from {self.sought} anti join {settled} using (id, position)"
        )
        columns = f"source, size, sample_digest, {sql.listed(_HASHES)}"
        rows = f"select {columns} from {self.state.entries()} where kind = 'file' and size is distinct from 0"
        if self.inside:
            rows += f" union all select {columns} from {self.inside}"
        selects = (
            sql.render(
                "copies/rivalled",
                sought=f"(from {sought} where lacking = {sql.literal(lacking)})",
                rivals=f"(from ({rows}) where {lacking})",
            )
            for (lacking,) in self.fetch(f"select distinct lacking from {sought} where lacking <> ''")
        )
        none = {"id": "BIGINT", "position": "INTEGER", "source": "VARCHAR"}
        return self.table(f"from {sql.union((f'({each})' for each in selects), none)}")

    def _stored(self) -> str:
        """The sought contents that the archive has stored, and whether their packs are still there."""
        state, sought = self.state, self.sought
        if state.user:  # someone else's file may have been stored with the same bytes
            ids = sql.literals(source.id for source in storing_sources(state).sources)
            sought = f"(from {sought} where source in ({ids}))"
        pieces = self.table(
            f"select distinct digest, compartment, pack from {ContentReader.of(state).pieces()} semi join {sought} using (digest)"
        )
        needed = {pack for (pack,) in self.fetch(f"select distinct pack from {pieces}")}
        packs = [
            pack
            for c in state.catalogs
            for pack in state.store.contents(c).packs
            if pack_name(pack) in needed
        ]
        sound = set(map(pack_name, packs)) - set(map(pack_name, state.store.plainly_damaged(packs)))
        is_sound = f"bool_and(pack is null or pack in (select unnest({sql.texts(sorted(sound))})))"
        # As in reading, the first compartment that has a content gives it.
        return (
            f"select id, position, arg_min(is_sound, compartment) as is_sound from {sought} join "
            f"(select digest, compartment, {is_sound} as is_sound from {pieces} group by all) using (digest) group by all"
        )


def _notes(
    coverage: Coverage,
    since: int | None,
    totals: dict[str, tuple[int, int | None]],
    unhashed: list[str],
    every: bool,
) -> Iterator[str]:
    state, start = coverage.state, times.EARLIEST if since is None else since
    counts = [
        f"{totals[status][0]:,} {status} ({format_size(totals[status][1] or 0)})"
        for status in _STATUSES
        if status in totals
    ]
    when = "" if since is None else f" since {times.format_time(since)}"
    if not totals:
        yield names.printable(f"The scans show no file that has left {coverage.place}{when}.")
    else:
        yield f"Files that left{when}: {', '.join(counts)}."
    if not every and totals.keys() - _PROBLEMS:
        yield f"{option('all', True)} shows where the others are."
    if "stored" in totals:
        yield "To get a stored file back: `fsarchive restore COPY FOLDER --at COPY_CHECKED_AT`. Its bytes were not read now."
    sources = {source.id: source for source in state.sources}
    emptied = [
        (sources[source], path) for source, path, _ in departures.emptied(state, coverage.place, start)
    ]
    yield advice(state, f"select unnest({sql.texts(unhashed)})", "hash", () if state.user else emptied)
    if any(
        start < until and begin < (state.at or times.LATEST)
        for s in coverage.owners.sources
        for begin, until in s.pruned
    ):
        yield "Some scans were pruned. Files that only they saw are not listed."
    yield from replace(coverage, subject="The rows").notes()
    everywhere = Coverage(state, EVERYWHERE)
    if totals.keys() & _PROBLEMS:
        yield from _where_else(everywhere)
    if totals.keys() & {"moved", "elsewhere", "packed"}:
        yield everywhere.age("A copy may be gone since its last scan")
    yield coverage.age()


def _where_else(everywhere: Coverage) -> Iterator[str]:
    """Where a copy may be that the search could not find."""
    state = everywhere.state
    yield everywhere.labelled(f"Copies were not sought in {{}}; {option('all_auths', True)} does that.")
    if state.user:
        yield names.printable(f"Copies were sought only in what {state.user.name} may read.")
        return
    [(unopened, incomplete)] = state.fetch(
        f"select count(*) filter (not is_computed), count(error) from {members.containers(state)}"
    )
    if unopened:
        command = members.command(None, state.at)
        yield f"Copies may lie in {counted(unopened, 'container')} that no one has looked into; run: {command}"
    if incomplete:
        yield f"Copies may lie in {counted(incomplete, 'container')} that could not be read to the end."
