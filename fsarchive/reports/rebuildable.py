"""The topmost folders that a tool can make again. `markers` says what they look like."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.output import charts
from fsarchive.query import zips
from fsarchive.reports import whole_folders
from fsarchive.reports.markers import HARMLESS, MARKERS, NO_REPOSITORY, REPOSITORIES
from fsarchive.reports.report import Report, Scope
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.tables.index.summary_columns import SAME_FILE
from fsarchive.tables.spans import Span
from fsarchive.units import counted, first_few, format_size
from fsarchive.views.directories import folder_totals
from fsarchive.views.index import search
from fsarchive.views.sums import OF_FILE, OF_FOLDER

_TEXTS = dict.fromkeys(("what", "marker", "name", "sought"), "VARCHAR")
_MARKERS = sql.rows(
    _TEXTS | {"number": "INTEGER", "levels": "INTEGER"},
    (each._asdict() | {"number": number, "sought": each.sought} for number, each in enumerate(MARKERS)),
)


class Total(NamedTuple):
    folders: int = 0
    bytes: int | None = None
    held: int | None = None  # of those, by hard links in other places

    def __str__(self) -> str:
        size = "" if self.bytes is None else f", with {format_size(self.bytes)}"
        text = f"Tools can make {counted(self.folders, 'folder')} again{size}."
        if self.held:
            text += (
                f" Deleting would not free {format_size(self.held)} of that, which has hard links elsewhere."
            )
        return text


def rebuildable(scope: Scope) -> Report:
    """Folders that a tool can make again, such as caches."""
    scope = _on_disks(scope)
    with scope.whole.store.database.cursor() as cursor, _judged(cursor, scope) as judged:
        found = duck.saved(cursor, _with_bytes(scope, judged, "space"))
        mixed = whole_folders.wholly_kept(scope, f"(from {judged} where stranger is not null)")
        refused = cursor.execute(
            f"select host || ':' || path || ' (' || stranger || ')' from {mixed} order by total_size desc, 1"
        ).fetchall()
    owners = (
        "select host, path_of(parent, name) as path, coalesce(owner, uid::varchar) as owner "
        f"from {scope.whole.stored(scope.place.span)} where kind = 'dir'"
    )
    query = (
        "select bytes as allocated, total_files as files, last_used, owner, what, marker, host, path "
        f"from {found} join {_MARKERS} using (number) left join ({owners}) using (host, path) "
        "order by bytes desc nulls last, host, path"
    )

    def notes() -> Iterator[str]:
        if (in_all := _total(scope, found)).folders:
            yield str(in_all)
            yield "That goes by the names near the top of each. What someone saved deep inside would not be made again."
            yield from scope.coverage.notes_on_use()
        if refused:
            some = names.printable(first_few([place for (place,) in refused], 3))
            yield f"Not listed, for holding something else too: {counted(len(refused), 'folder')} with a marker, {some}."

    return Report(
        query, partial(charts.bars, "Folders that tools can make again", "path", "allocated"), notes
    )


def total(scope: Scope, measure: str) -> Total:
    scope = _on_disks(scope)
    with scope.whole.store.database.cursor() as cursor, _judged(cursor, scope) as judged:
        return _total(scope, f"({_with_bytes(scope, judged, measure)})")


def _on_disks(scope: Scope) -> Scope:
    """What lies in a zip file takes no space of its own."""
    return replace(scope, everywhere=zips.without_members(scope.everywhere)).withheld_as_null()


def _total(scope: Scope, found: str) -> Total:
    return Total(*scope.whole.fetch(f"select count(*), sum(bytes), sum(held) from {found}")[0])


def _with_bytes(scope: Scope, judged: str, measure: str) -> str:
    state = scope.whole
    # Without these columns, the names of one file cannot be told.
    lacking = {"nlink", *SAME_FILE.split(", ")} & {*state.columns.withheld, *state.columns.dropped}
    is_known = measure == "size" or not (lacking and any(source.has_links for source in state.sources))
    return sql.render(
        "reports/rebuildable",
        folders=whole_folders.wholly_kept(scope, f"(from {judged} where stranger is null)"),
        links=f"(from {scope.sums.links()} where {measure != 'size'})",
        same_file=SAME_FILE,
        of_file=OF_FILE[measure],
        of_folder=OF_FOLDER[measure] if is_known else "null",
    )


@contextmanager
def _judged(cursor: duck.Connection, scope: Scope) -> Iterator[str]:
    """A table of the folders that have a marker. Those without a `stranger` are the topmost that can be made again.

    Entries are read only for the topmost candidates, and then for those inside the ones that were refused.
    """
    sought = search.named(scope.whole, scope.place.span, [*(each.sought for each in MARKERS), *REPOSITORIES])
    with (
        duck.named(cursor, sought) as hits,
        duck.named(cursor, _marked(scope, hits)) as pending,
        duck.named(
            cursor, f"select *, 0 as number, '' as stranger from {pending} limit 0", shared=True
        ) as judged,
    ):
        while cursor.execute(f"select 1 from {pending} limit 1").fetchall():
            # As tables, these have known sizes. So DuckDB looks the entries up in them, and not the other way round.
            with (
                duck.named(cursor, sql.render("reports/topmost", folders=pending)) as tops,
                duck.named(cursor, _to_list(scope, tops)) as listed,
            ):
                cursor.execute(f"insert into {judged} {_judge(scope, tops, listed, hits)}")
                cursor.execute(sql.render("reports/settled", pending=pending, tops=tops, judged=judged))
        yield judged


def _marked(scope: Scope, hits: str) -> str:
    """A source's root and a mount point were chosen by someone, whatever lies at their tops."""
    roots = ({"host": s.host, "path": path} for s in scope.whole.sources for path in (s.root, *s.mounts))
    return sql.render(
        "reports/marked",
        hits=hits,
        markers=_MARKERS,
        folders=whole_folders.folders(scope),
        roots=sql.rows(whole_folders.PLACES, roots),
    )


def _to_list(scope: Scope, tops: str) -> str:
    return sql.render(
        "reports/to_list", tops=tops, markers=_MARKERS, totals=folder_totals(scope.whole, scope.place.span)
    )


def _judge(scope: Scope, tops: str, listed: str, hits: str) -> str:
    is_own, is_marker = [], []  # as cases with constant patterns, which DuckDB compiles once
    for number, each in enumerate(MARKERS):
        is_own.append(
            f"when {number} then {_matches('shown', each.own)} and not {_matches('shown', each.never)}"
        )
        is_large = f"coalesce(size, 0) >= {each.min_size}"
        is_marker.append(f"when {number} then relative glob {sql.literal(each.marker)} and {is_large}")
    is_repository = f"name in {REPOSITORIES} and not {_matches('path', NO_REPOSITORY)}"
    span = scope.place.span
    if around := names.split(span.top)[0]:  # the place's own marker may lie beside it
        span = Span(around, spans.children(around).ranges + spans.beneath(span.top).ranges)
    return sql.render(
        "reports/judged",
        tops=tops,
        listed=listed,
        entries=scope.whole.stored(span),
        is_own=" ".join(is_own),
        is_marker=" ".join(is_marker),
        is_harmless=_matches("shown", HARMLESS),
        repositories=f"(select host, path_of(parent, name) as path from {hits} where {is_repository})",
        unseen=whole_folders.unseen(scope),
    )


def _matches(column: str, pattern: str) -> str:
    return f"regexp_full_match({column}, {sql.literal(pattern)}, 's')"  # a name may hold a newline
