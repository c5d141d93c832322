"""What the record of a place lacks at a time, and why: as rows and as periods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from fsarchive import names, sql, times
from fsarchive.query import hosts
from fsarchive.query.places import Place, concerned, held_its_path
from fsarchive.repository.catalog import Limits, Source
from fsarchive.tables import spans
from fsarchive.views.checked import last_scans
from fsarchive.views.directories import folder_totals, uncounted_gaps
from fsarchive.views.open_errors import open_errors
from fsarchive.views.parts import with_parts
from fsarchive.views.patterns import HIDDEN
from fsarchive.views.state import State

GAPS = dict.fromkeys(("host", "path", "kind", "message"), "VARCHAR")
# The kinds of gap beneath which anything may lie.
UNLISTED = (
    "('unlisted', 'unmounted', 'missing', 'unscanned', 'too-deep', 'only-folders', 'other-file-system')"
)
# Those that the user's excludes and mounts, and the snapshot rule, leave.
BY_CHOICE = sql.literal(["excluded", "snapshot", "maybe-excluded", "covered"])

_MESSAGES = {
    "excluded": "it is excluded from scans",
    "snapshot": "it is a snapshot folder, which scans leave out",
    "archive": "it is the archive itself",
    "too-deep": "it lies at the depth limit of its scans",
    "only-folders": "its scans record only folders",
    "other-file-system": "it is a mount, and its scans stay on one file system",
    "covered": "no scan saw what the disk itself holds beneath this mount",
    "labelled": "a labelled folder lies in it; give its auths",
    "unscanned": "only some folders in it were scanned",
    "vanished": "it changed while it was looked at",
}


class _Scan(NamedTuple):
    path: str
    time: int
    left_out: str | None  # from the scan's summary; None if that was removed to hide a label
    from_list: bool = False


@dataclass(frozen=True)
class Gaps:
    state: State
    place: Place

    @cached_property
    def owners(self) -> State:
        """The sources that own some of the place."""
        return concerned(self.state, self.place)

    def top(self, source: Source) -> str:
        """Where a source's share of the place begins."""
        return max(source.root, self.place.path, key=len)

    def is_complete(self) -> bool:
        """As the column `complete`."""
        rows = folder_totals(self.state.on(self.place.host), spans.only(self.place.path))
        return not self.state.fetch(f"select 1 from {rows} where not complete limit 1")

    # As SQL for rows of GAPS.

    def unread(self) -> str:
        """What the scans could not read, and the folders that they were not asked to go through."""
        path, errors = sql.literal(self.place.path), open_errors(self.owners, with_doubts=True)
        related = f"is_within(path, {path}) or (is_within({path}, path) and kind <> 'restricted')"
        selects = [f"select {sql.listed(GAPS)} from {errors} where kind <> 'forgotten' and ({related})"]
        if beyond := uncounted_gaps(self.owners, self.place.path):
            rows = f"(select host, greatest(path, {path}) as path, kind from {beyond} join {self.owners.source_rows()} on source = id)"
            selects.append(f"from {explained(rows)} where kind <> 'missing'")
        selects.append(_rows("unscanned", self.unscanned()))
        return sql.union(selects, GAPS)

    def left_out(self, looked_at: Set[str] = frozenset()) -> str:
        """Whatever else lies or may lie in the place without an entry.

        For the sources `looked_at`, a look at the disk tells instead.
        """
        state, place = self.state, self.place
        hidden = [(s.host, s.root) for s in self.hidden if held_its_path(s, state.at)]
        selects = [_rows("labelled", hidden)]
        selects.append(_rows("unscanned", self.partly_scanned(), "no scan shows that it is a whole disk"))
        selects.append(_rows("covered", self._covered()))
        if state.user and place.host:
            selects.append(_rows("labelled", [(place.host, place.path)], "a user's view may lack something"))
        if state.has_damaged_label and place.host:
            why = "a damaged label may cover a folder in it"
            selects.append(_rows("labelled", [(place.host, place.path)], why))
        recorded = self.owners.narrowed(lambda source: source.id not in looked_at)
        if place.kind == "dir" and recorded.sources:
            selects.append(f"from {replace(self, state=recorded).forgotten()}")
            selects += (rows for source in recorded.sources for rows in self._passed_over(source))
        return sql.union(selects, GAPS)

    def forgotten(self) -> str:
        """The folders that held a forgotten path. It is missing from the scans before it was forgotten, too."""
        state = self.owners
        later = "false" if state.at is None else f"scanned_at >= {sql.timestamp(state.at)}"
        doubts = f"from {open_errors(state, with_doubts=True)} union from {state.as_of(None).errors()} where {later}"
        inside = f"kind = 'forgotten' and is_within(path, {sql.literal(self.place.path)})"
        return f"(select distinct {sql.listed(GAPS)} from ({doubts}) where {inside})"

    @property
    def hidden(self) -> list[Source]:
        """The labelled sources in the place. Only a process that could open them with other auths knows of any."""
        host, path = self.place.host, "/" if self.place.is_host else self.place.path
        return [s for s in self.state.hidden if host in (None, s.host) and names.within(s.root, path)]

    def without_atimes(self, state: State) -> str:
        """The `host` and `path` of the folders whose files lack access times, in sources that have them for others.

        `state` has the parts to look in.
        """
        roots = self.owners.withheld_as_null().totals(spans.ROOTS)
        with_atimes = {
            source for (source,) in state.fetch(f"select source from {roots} where newest_atime is not null")
        }
        state = state.withheld_as_null().narrowed(lambda source: source.id in with_atimes)
        if state.at is None:
            state = with_parts(state, lambda part: part.lacks_atimes is not False)
        entries = state.stored(self.place.span)
        return f"(select distinct host, parent as path from {entries} where kind = 'file' and atime is null)"

    # Times.

    @cached_property
    def last_scanned(self) -> dict[str, int]:
        """By source, when a scan last went over all its share of the place."""
        return {source: min(scan.time for scan in scans) for source, scans in self.latest_scans.items()}

    @property
    def scanned_tops(self) -> list[tuple[int, str]]:
        """Those times, each with its share of the place, the oldest first."""
        return sorted(
            (self.last_scanned[s.id], f"{s.host}:{self.top(s)}")
            for s in self.owners.sources
            if s.id in self.last_scanned and (s.entries.current or self.state.at)
        )

    def listed_tops(self) -> list[tuple[int, str]]:
        """The same, where scans from lists of changes have followed."""
        state, found = self.owners, []
        for source in (source for source in state.sources if source.listed_at):
            time = state.checked.at(source, self.top(source))
            if source.listed_at > time and (
                state.at is None or any(scan.from_list for scan in self.latest_scans.get(source.id, ()))
            ):
                found.append((time, f"{source.host}:{self.top(source)}"))
        return sorted(found)

    def limited_periods(self) -> Iterator[tuple[str, int, int]]:
        """The host, start and end of each period in which totals lack something although no scan failed."""
        yield from self.gone_periods()
        yield from self.cut_periods()

    def gone_periods(self) -> Iterator[tuple[str, int, int]]:
        state, path = self.owners, sql.literal(self.place.path)
        if any(catalog.errors for catalog in state.catalogs):
            query = sql.render("query/gone_periods", errors=state.errors(), scans=state.scans(), path=path)
            yield from ((host, start, end or times.LATEST) for host, start, end in state.fetch(query))

    def cut_periods(self) -> Iterator[tuple[str, int, int]]:
        for source in self.owners.sources:
            start = times.EARLIEST
            for limits in (*source.earlier_limits, source.limits):
                for since, until in self._cut_off(source, limits):
                    if max(since, start) < min(until, limits.until):
                        yield source.host, max(since, start), min(until, limits.until)
                start = limits.until

    def _cut_off(self, source: Source, limits: Limits) -> list[tuple[int, int]]:
        """The periods in which the place had something beyond these limits."""
        if limits.only_folders or any(names.within(mount, self.place.path) for mount in limits.mounts):
            return [(times.EARLIEST, times.LATEST)]
        if not limits.deepest:
            return []
        totals = self.owners.only(source).total_versions(spans.subtree(self.place.path))
        period = f"epoch_us(min(valid_from)), coalesce(epoch_us(valid_to), {times.LATEST})"
        is_deepest = f"parent <> '' and depth_of(parent) + 1 = {limits.deepest}"
        return self.state.fetch(f"select {period} from {totals} where {is_deepest} group by valid_to")

    @cached_property
    def latest_scans(self) -> dict[str, list[_Scan]]:
        """By source, the last scan that covers its share of the place, and the later ones of folders in it.

        The scans from lists count among those later ones, as they may have left something out.
        """
        logged, found = defaultdict[str, list[_Scan]](list), {}
        log = self.owners.scans()
        if user := self.state.user:  # a view's log has no messages, but its notes name only kinds of gap
            told = f"(select source, id, message, entries from {user.everything.scans()})"
            log = f"(from (select * exclude (message, entries) from {log}) join {told} using (source, id))"
        query = f"select source, path, time, left_out, false from {last_scans(log)}"
        if any(source.listed_at for source in self.owners.sources):
            query += f" union all {sql.render('query/scans_from_lists', scans=log)}"
        for source_id, *scan in self.state.fetch_once(query):
            logged[source_id].append(_Scan(*scan))
        for source in self.owners.sources:
            top, scans = self.top(source), logged[source.id]
            if covering := [scan for scan in scans if names.within(top, scan.path) and not scan.from_list]:
                last = max(covering, key=lambda scan: scan.time)
                found[source.id] = [
                    last,
                    *(s for s in scans if s.time > last.time and (s.from_list or names.within(s.path, top))),
                ]
        return found

    def unscanned(self) -> list[tuple[str, str]]:
        """The folders above a root that no source has listed. Those above its disks are no part of `HOST:`."""
        state = self.state.on(self.place.host)
        tops = hosts.mount_points(state, self.place.host) if self.place.is_host else [self.place.path]
        above = {
            (source.host, folder)
            for source in state.sources
            if held_its_path(source, state.at)
            for folder in names.ancestors(source.root)
            if names.nearest(folder, tops)
        }
        if not above:
            return []
        rows = state.entries(spans.among({folder for _, folder in above}))
        return sorted(above - set(state.fetch(f"select host, path from {rows} where kind = 'dir'")))

    def partly_scanned(self) -> list[tuple[str, str]]:
        """For `HOST:`, the mount points that were scanned, but may show only a part of it."""
        sources = hosts.partly_scanned(self.state, self.place.host) if self.place.is_host else []
        return [(source.host, source.root) for source in sources if source.root == source.mount_point]

    def _covered(self) -> list[tuple[str, str]]:
        """For `HOST:`, the mounts on its disks. Wiping a disk also deletes what they hide."""
        disks = [source for source in self.owners.sources if source.whole_since and self.place.is_host]
        mounts = {
            (s.host, path)
            for s in disks
            for path in s.mounts
            if path != s.root and names.within(path, s.root)
        }
        return sorted(mounts)

    def excluding(self, source: Source) -> tuple[str, ...]:
        """The patterns by which a source's last scans may have left something out; HIDDEN for unknown ones."""
        found = set[str]()
        for scan in self.latest_scans.get(source.id, ()):
            patterns = source.excludes if scan.time >= source.excludes_since else (HIDDEN,)
            if scan.left_out is None:
                found.update(patterns)
            elif "excluded path" in scan.left_out:
                # Where only folders are recorded, the files count as excluded.
                found.update(patterns or (() if source.limits_at(scan.time).only_folders else [HIDDEN]))
        return tuple(sorted(found))

    def _passed_over(self, source: Source) -> Iterator[str]:
        """What scans left out. Their records say which kinds of paths, but not where those were."""
        top, scans = self.top(source), self.latest_scans.get(source.id, [])

        def mention(words: str) -> list[_Scan]:
            return [scan for scan in scans if words in (scan.left_out or "")]

        is_unknown = not scans or any(scan.left_out is None for scan in scans)
        patterns = self.excluding(source) if scans else source.excludes
        if patterns:
            yield _rows("maybe-excluded", [(source.host, top)], f"its scan left out {in_words(patterns)}")
        archive = names.typed(self.state.store.path)
        if any(
            names.within(path, top) for scan in mention("archive itself") for path in (scan.path, archive)
        ):
            yield _rows("archive", [(source.host, top)], "an archive lies in it")
        elif is_unknown or mention("snapshot folder") or mention("archive itself"):
            alone, span = self.owners.only(source), spans.subtree(top)
            yield sql.render(
                "query/unrecorded_folders",
                entries=alone.entries(span),
                directories=folder_totals(alone, span),
            )


def explained(gaps: str, otherwise: str = "null") -> str:
    """Rows of GAPS, from rows with a `host`, a `path` and a `kind`."""
    cases = " ".join(f"when {sql.literal(kind)} then {sql.literal(text)}" for kind, text in _MESSAGES.items())
    return f"(select host, path, kind, case kind {cases} else {otherwise} end as message from {gaps})"


def in_words(patterns: Iterable[str]) -> str:
    listed = sorted(patterns)
    return "some excluded paths" if listed == [HIDDEN] else f"what matches {', '.join(listed)}"


def _rows(kind: str, places: Iterable[tuple[str, str]], message: str | None = None) -> str:
    rows = (dict(zip(GAPS, (*place, kind, message or _MESSAGES[kind]), strict=True)) for place in places)
    return f"from {sql.rows(GAPS, rows)}"
