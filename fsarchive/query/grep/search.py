"""`grep`: each distinct content is searched once, and its matches go to all the files that have it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from fsarchive import names, sql, tasks
from fsarchive.output.result import Result
from fsarchive.progress import progress_bar
from fsarchive.query.coverage import Coverage
from fsarchive.query.grep.expression import Expression
from fsarchive.query.grep.matching import TOO_LONG, Matcher
from fsarchive.query.notes import on_values_of_members, unknown_tags
from fsarchive.query.patterns import Patterns
from fsarchive.query.selection import Selection, path_condition
from fsarchive.reading import Batch
from fsarchive.storage import duck
from fsarchive.tables import spans
from fsarchive.units import counted, first_few, lines
from fsarchive.views import members

_MEMORY = 192 << 20  # more matches than fit go to temporary files
_CLOSED = "this reader may not read it"
_UNOPENED = "it was not looked into"
_PER_BATCH = 1 << 24  # a content's id is its batch's number times this, plus its place in the batch
_LINES = {"id": "BIGINT", "line": "BIGINT", "text": "VARCHAR"}
_OUTCOMES = {"id": "BIGINT", "content": "VARCHAR", "has_match": "BOOLEAN", "reason": "VARCHAR"}


class _Tables(NamedTuple):
    lines: str
    outcomes: str


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Matches(Result):
    """The Result of `grep`. Its `.unread` has the `host`, `path` and `reason` of what could not be searched."""

    unread: Result


def grep(
    chosen: Selection,
    expression: Expression,
    *,
    inside: bool,
    wants_lines: bool,
    workers: int | None,
    progress: bool,
) -> Matches:
    """`inside` is what was asked for, even if no container was looked into."""
    state, place, kept, all_versions = chosen.state, chosen.place, chosen.kept, chosen.all_versions
    files, containers, unhashed = chosen.files, chosen.containers, sql.literal(_CLOSED)
    if containers:  # a container's members stand for its own bytes
        opened = f"(select host, path, valid_from from {containers} where format is not null)"
        files = f"(from {files} anti join {opened} using (host, path, valid_from) where format is null)"
        unhashed = f"coalesce(problem, {unhashed})"
    coverage = Coverage(state, place, subject="Results")
    with chosen.reading() as reading, ThreadPoolExecutor(1) as meanwhile:
        completeness = meanwhile.submit(coverage.is_complete)
        connection = duck.connect(memory_limit=_MEMORY)
        tables = _Tables(*(duck.saved(connection, f"from {sql.rows(each)}") for each in (_LINES, _OUTCOMES)))
        database = duck.Database(connection.cursor, state.store)
        matcher = Matcher(expression, reading.opener, wants_lines)
        batches = reading.batches(files, db=connection, containers=containers)
        searched = _search(database, tables, matcher, batches, tasks.worker_count(workers), progress)
    is_complete = completeness.result()
    with database.cursor() as cursor:
        noun = sql.literal("version" if all_versions else "file")
        rows = sql.render(
            "query/grep_found", files=files, outcomes=tables.outcomes, unhashed=unhashed, noun=noun
        )
        found = duck.saved(cursor, rows)
        if not is_complete:
            wanted = path_condition(state, place, Patterns(), chosen.exclude)
            cursor.execute(
                sql.render("query/grep_unlisted", found=found, gaps=coverage.unread(), wanted=wanted)
            )
        if inside or place.container:
            cursor.execute(_adding_containers(chosen, found))

    period, order = ("valid_from, valid_to, ", "valid_from desc") if all_versions else ("", "id")
    query = f"select {period}host, path from {found} where has_match order by host, path, {order}"
    if wants_lines:
        rows = f"{found} left join {tables.lines} using (id) where has_match"
        query = f"select {period}host, path, line, text from {rows} order by host, path, {order}, line"
    reasons = f"select {period}host, path, reason from {found} where reason is not null"
    unread = Result(f"{reasons} order by host, path, {order}", database)

    def explain(_: Result) -> str:
        return lines(
            [
                *coverage.notes(is_complete),
                *(coverage.notes_on_use() if kept.needs_atime else []),
                coverage.age("Files that were added after the last scan are not searched"),
                *unknown_tags(state.tags, kept.tags),
                "" if searched or unread else "There are no files to search.",
                *(on_values_of_members(state, place, kept, ever=all_versions) if containers else []),
                *_why_unread(database, found, chosen),
            ]
        )

    result = replace(Result.of(state, query, explain=explain), _database=database)
    return Matches(**vars(result), unread=unread)


def _search(
    database: duck.Database,
    tables: _Tables,
    matcher: Matcher,
    batches: Iterator[Batch],
    threads: int,
    progress: bool,
) -> int:
    """Fills the tables, and counts the contents."""

    def search(numbered: tuple[int, Batch]) -> int:
        number, batch = numbered

        def keep(table: str, rows: pa.Table) -> None:
            with database.cursor() as cursor, duck.named(cursor, rows) as new:
                id = f"{number * _PER_BATCH}::bigint + item"
                cursor.execute(f"insert into {table} select {id}, * exclude (item) from {new}")

        if outcomes := matcher.search(batch, lambda rows: keep(tables.lines, rows)):
            items, has_match, reasons = zip(*outcomes, strict=True)
            contents = [batch.contents[item] for item in items]
            columns = {"item": items, "content": contents, "has_match": has_match, "reason": reasons}
            keep(tables.outcomes, pa.table(columns))
        return len(batch)

    searched = 0
    with (
        progress_bar("Searching", " files", shown=progress, delay=1) as advance,
        ThreadPoolExecutor(threads, "fsarchive-grep") as pool,
        closing(tasks.in_order(pool, search, enumerate(batches), 1)) as counts,
    ):
        try:
            for count in counts:
                searched += count
                advance(count)
        finally:
            matcher.stop.set()  # so that an interrupt does not wait for the end of a large file
            matcher.opener.containers.stop()
    return searched


def _adding_containers(chosen: Selection, found: str) -> str:
    state, place, ever = chosen.state.on(chosen.place.host), chosen.place, chosen.all_versions
    containers = chosen.containers or members.containers(state, place.span, ever=ever)
    return sql.render(
        "query/grep_containers",
        found=found,
        containers=containers,
        members=members.entries(state, spans.subtree(place.container or place.path), ever=ever),
        place=sql.literal(place.path),
        wanted=path_condition(state, place, Patterns(), chosen.exclude),
        closed=sql.literal(_CLOSED),
        unopened=sql.literal(_UNOPENED),
    )


def _why_unread(database: duck.Database, found: str, chosen: Selection) -> Iterator[str]:
    groups = f"select reason, what, count(*), min(distinct host || ':' || path, 4) from {found}"
    query = f"{groups} where reason is not null group by all order by 3 desc, 1"
    counts = list(Result(query, database).rows())
    for reason, what, count, paths in counts:
        some = f"{counted(count, what)} ({first_few(paths, 3)})"
        yield names.printable(f"Could not search {some}: {reason.rstrip('.')}.")
    if any(reason == _UNOPENED for reason, *_ in counts):
        place = str(chosen.place) if chosen.place.host else None
        command = members.command(place, chosen.state.at, ever=chosen.all_versions)
        yield names.printable(f"To look into containers, run: {command}")
    if {reason for reason, what, *_ in counts if what != "container"} - {TOO_LONG, _CLOSED}:
        yield "If files have changed or gone, scan again. `fsarchive ingest --content store` keeps files searchable for good."
