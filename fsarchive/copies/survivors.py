"""The search for the contents of files that are gone: in other files, in containers and among the stored bytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fsarchive import sql
from fsarchive.contents.packs import pack_name
from fsarchive.contents.reader import ContentReader
from fsarchive.copies.departures import EVERYWHERE, until
from fsarchive.copies.evidence import Evidence, came_later, independence, packed
from fsarchive.storage import duck
from fsarchive.views import members
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.folder_ends import history_of
from fsarchive.views.run_log import storing_sources
from fsarchive.views.state import State

EXCLUDED = sql.literal("scans have left it out since, so it may still be there")
_HASHES = ("sha256", "sparse_digest", "md5")
_CONTENT = sql.listed(("source", "size", "digest", "sample_digest", *_HASHES))
# A content may have thousands of copies, and as many files that seek it.
_BEST_FEW = (
    f"qualify row_number() over (partition by {sql.listed(_HASHES)}, source, doubt is null, fleeting is null "
    "order by checked_at desc, path) = 1"
)


@dataclass(frozen=True)
class Search:
    """Each answer is a table whose rows have the `id` and `position` of a row in `sought`."""

    evidence: Evidence
    departures: str
    db: duck.Connection
    table: Callable[[str], str]  # keeps a query's rows for the time of the search

    @property
    def state(self) -> State:
        return self.evidence.state

    def fetch(self, query: str) -> list[tuple[Any, ...]]:
        return self.db.execute(query).fetchall()

    @cached_property
    def sought(self) -> str:
        """Contents, by the `id` of their departure. `position` is 0 for the file itself, and else a member's."""
        wanted = f"(from {self.departures} where not is_there and unsure is null)"
        query = f"select id, gone_at, 0 as position, {_CONTENT} from {wanted} where kind = 'file' and size is distinct from 0"
        if members.exist(self.state):
            is_wanted = f"(source, path, valid_from) in (select (source, path, valid_from) from {wanted})"
            files = keyed_files(history_of(self.state), ever=True, where=is_wanted)
            query += (
                f" union all select id, gone_at, position, {_CONTENT} from {members.of(self.state, files, replaced=True)} "
                f"join (select id, gone_at, source, path as container, valid_from from {wanted}) using (source, container, valid_from) "
                # A container in it counts as one file. An incomplete list shows nothing.
                "where kind not in ('dir', 'symlink') and size is distinct from 0 and not contains(route, '/') and error is null"
            )
        return self.table(query)

    @cached_property
    def copies(self) -> str:
        """The best `copy` of each content that has any, which may still have a `doubt`."""
        query = sql.render(
            "copies/offers",
            matches=self.evidence.files(EVERYWHERE, sql.union(self._matches(), {})),
            at=until(self.state),
            fleeting=self.evidence.fleeting(),
            excluded=EXCLUDED,
            best_few=_BEST_FEW,
        )
        offers = self.table(query)
        # A scan that has seen a copy since the last deletion proves that it is another file. A listing may be older.
        latest = f"(select greatest(max(ended_at), (select max(gone_at) from {self.sought})) from {offers})"
        is_fresh = f"medium <> 'listing' and checked_at >= {latest}"
        others = f"(from {offers} where role = 'copy' and not ({is_fresh}))"
        fresh = f"select *, in_zip as is_packed from {offers} where role = 'copy' and {is_fresh}"
        if not (self._containers or self.fetch(f"select 1 from {others} limit 1")):
            return self._best(fresh, "null")
        files = self._identified(others, offers)
        rows = f"{fresh} union all by name select * exclude (id), in_zip as is_packed from {files} where role = 'copy'"
        if self._containers:
            inside = packed(f"(from {files} where role = 'container')", self._present_members)
            rows += f" union all by name select * exclude (id), true as is_packed from {inside} {_BEST_FEW}"
        doubt = (
            f"case when {independence('own.facts', 'c.facts')} is null then 'nothing shows that it is another file' "
            f"when {came_later('c.facts', 'own.facts')} then 'it was last seen before this file appeared' end || '; scan it again'"
        )
        return self._best(
            rows, doubt, f"join (select id, facts from {files} where role = 'own') own using (id)"
        )

    @cached_property
    def rivalled(self) -> str:
        """The contents without a copy that a file of some `source` could have, as they have no kind of hash in common."""
        settled = f"(from {self.copies} where copy.doubt is null)"
        sought = f"(from {self.sought} anti join {settled} using (id, position) where coalesce(digest, md5) is not null)"
        rivals = f"from {self._incomparable}"
        if self._members:
            # No scan can hash a member, so its source is left out.
            rivals += f" union {_kinds_of_hash(f'(from {self._members} where is_present)', 'null')}"
        return self.table(
            sql.render("copies/rivalled", sought=_kinds_of_hash(sought, "id, position"), rivals=rivals)
        )

    @cached_property
    def stored(self) -> str:
        """Whether the stored bytes are sound, as far as a glance at their packs shows. If they are a container's, its `member`."""
        state = self.state
        holders = f"select id, position, source, digest, null as member from {self.sought}"
        if self._members:
            holders += (
                " union all select id, position, m.source, container_content, {host: host, path: path, volume: volume, checked_at: checked_at} "
                f"from {self.sought} s join (select *, unnest([sha256, sparse_digest]) as key from {self._members}) m on key = s.digest"
            )
        if state.user:  # someone else's file may have been stored with the same bytes
            holders = f"from ({holders}) where source in ({sql.literals(s.id for s in storing_sources(state).sources)})"
        pieces = f"{ContentReader.of(state).pieces()} semi join ({holders}) using (digest)"
        pieces = self.table(f"select distinct digest, compartment, pack from {pieces}")
        needed = {pack for (pack,) in self.fetch(f"select distinct pack from {pieces}")}
        packs = [p for c in state.catalogs for p in state.store.contents(c).packs if pack_name(p) in needed]
        sound = set(map(pack_name, packs)) - set(map(pack_name, state.store.plainly_damaged(packs)))
        return self.table(
            sql.render("copies/stored", holders=holders, pieces=pieces, sound=sql.texts(sorted(sound)))
        )

    @cached_property
    def _hashes(self) -> set[str]:
        """The kinds of hash that are the best of some sought content."""
        best = "case when sha256 is not null then 'sha256' when sparse_digest is not null then 'sparse_digest' else 'md5' end"
        return {
            kind
            for (kind,) in self.fetch(
                f"select distinct {best} from {self.sought} where coalesce(digest, md5) is not null"
            )
        }

    @cached_property
    def _incomparable(self) -> str:
        """The sizes and kinds of hash of the files that may have no hash in common with a sought content."""
        wanted = "true" if self._hashes - {"sha256"} else "sha256 is null" if self._hashes else "false"
        files = f"(from {self.state.entries()} where kind = 'file' and size is distinct from 0 and {wanted})"
        return self.table(_kinds_of_hash(files))

    def _matches(self) -> Iterator[str]:
        """The versions with a sought hash. With a join for each kind, DuckDB reads little of the others."""
        versions = self.state.versions()

        def by(hash: str, sought: str = "true", rows: str = "true") -> str:
            return f"from (from {versions} where {rows}) semi join (from {self.sought} where {sought}) using ({hash})"

        yield by("sha256", "sha256 is not null")
        if self.fetch(f"select 1 from {self.sought} where sparse_digest is not null limit 1"):
            yield by("sparse_digest")
        if "md5" in self._hashes:
            yield by("md5", sought="digest is null")
        if self.fetch(f"select 1 from {self._incomparable} where bits = 2 limit 1"):
            yield by("md5", rows="digest is null")

    @cached_property
    def _members(self) -> str | None:
        """Those of past and present containers that have a sought content, or may have."""
        if not (members.exist(self.state) and self._hashes):
            return None
        matches = " or ".join(f"{each} in (select {each} from {self.sought})" for each in _HASHES[:2])
        unsure = "true" if self._hashes - {"sha256"} else "sha256 is null"
        return self.table(
            f"select {_CONTENT}, host, container, container_content, route, path, parent, name, kind, link_target, problem, "
            f"volume, checked_at, {matches} as is_match, not coalesce(valid_to <= {until(self.state)}, false) as is_present "
            f"from {members.entries(self.state, ever=True, replaced=True)} where kind = 'file' and ({matches} or {unsure})"
        )

    @property
    def _present_members(self) -> str:
        return f"(from {self._members} where is_match and is_present)"

    @cached_property
    def _containers(self) -> str | None:
        """The files that hold those with a sought content, if there are any."""
        if not (self._members and self.fetch(f"select 1 from {self._present_members} limit 1")):
            return None
        keys = f"(select source, parent_of(container) as parent, name_of(container) as name from {self._present_members})"
        holding = f"(from {self.state.entries()} semi join {keys} using (source, parent, name))"
        return self.table(f"from {self.evidence.files(EVERYWHERE, holding)}")

    def _identified(self, copies: str, offers: str) -> str:
        """Some copies, the containers and the files that are gone, told apart from each other."""
        gone = (
            f"from {offers} anti join {self.departures} using (source, path, valid_from) where role = 'gone'"
        )
        at, rows = until(self.state), [f"from {copies}", gone]
        has_ended = f"if(ended <> 'excluded' and valid_to <= {at}, valid_to, null) as ended_at"
        rows.append(f"select 'own' as role, {has_ended}, * from {self.departures} where not is_there")
        if self._containers:
            alike = f"(from {history_of(self.state).versions()} semi join {self._containers} using (size))"
            rows.append(
                f"select 'gone' as role, {has_ended}, * from {self.evidence.files(EVERYWHERE, alike)}"
            )
            rows.append(
                f"select 'container' as role, {self.evidence.fleeting()} as fleeting, * from {self._containers}"
            )
        identified = self.evidence.identified(f"({' union all by name '.join(rows)})")
        return self.table(sql.render("copies/outlived", identified=identified))

    def _best(self, copies: str, doubt: str, joined: str = "") -> str:
        return self.table(
            sql.render("copies/best_copies", sought=self.sought, copies=copies, doubt=doubt, joined=joined)
        )


def _kinds_of_hash(rows: str, also: str = "source") -> str:
    """Two files with no bit in common cannot be compared."""
    bits = "(sha256 is not null)::int + 2 * (md5 is not null)::int + 4 * (sparse_digest is not null)::int"
    return f"select distinct {also}, size, sample_digest as sample, {bits} as bits from {rows}"
