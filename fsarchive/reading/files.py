"""Files for users to read: one by its path, or those of a result's rows."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa

from fsarchive import content_file, names
from fsarchive.content_file import ContentFile
from fsarchive.contents.unreadable import unreadable_member
from fsarchive.digests import Extents
from fsarchive.errors import ArchiveError, NotFoundError, NotReadableError, NotStoredError, UsageError, option
from fsarchive.reading.batch import Batch
from fsarchive.reading.live import Unread
from fsarchive.reading.plan import Reading
from fsarchive.sources.addresses import Address
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.tables import spans
from fsarchive.tasks import batched
from fsarchive.views import members
from fsarchive.views.content_keys import keyed_files
from fsarchive.views.state import State

Row = dict[str, Any]

_ROWS = 16_384  # that are looked up in one query
_WINDOW = _ROWS, 64 << 20  # the small files that are read at once, in the order that is quickest
_WHOLE = sys.maxsize, sys.maxsize
_KEYS = pa.schema({"number": pa.int64(), "host": pa.string(), "path": pa.string(), "is_member": pa.bool_()})
_KEYS = _KEYS.append(pa.field("valid_from", pa.timestamp("us", "UTC")))
# If a row has one of these, the version that it is matched with must have the same.
_CHECKED = pa.schema({"indexed_at": pa.timestamp("us", "UTC"), "sha256": pa.string()})


class _Planned(NamedTuple):
    batch: Batch
    number: int


def open_one(
    state: State,
    path: str,
    container: str | None,
    named: Sequence[Address] = (),
    storage_options: Mapping[str, Any] | None = None,
    *,
    only_stored: bool = False,
) -> ContentFile:
    """A regular file, or such a member of a container, that the reader may read. The state is of one host."""
    state, span = state.withheld_as_null(), spans.only(path)
    files, holders = keyed_files(state, span), None
    if container:
        files = members.entries(state, span, replaced=True, container=container)
        holders = members.containers(state, spans.only(container))
    with ExitStack() as stack:
        reading = stack.enter_context(Reading(state, named, storage_options, only_stored=only_stored))
        [batch] = reading.batches(files, db=state.store.engine, containers=holders, ahead=False)
        source = stack.enter_context(_Source(reading, _Planned(batch, 0), f"{state.hosts[0]}:{path}"))
        file = content_file.of_readable(source, stack.pop_all().close)
    file.raw.name = path  # type: ignore[attr-defined]
    return file


def open_each(
    state: State, rows: Iterator[Row], named: Sequence[Address], storage_options: Mapping[str, Any] | None
) -> Iterator[tuple[Row, ContentFile]]:
    """Each row that is a regular file, with that file. If it cannot be had, reading it raises the reason."""
    state, rows = state.withheld_as_null(), (row for row in rows if row["path"] is not None)
    with Reading(state, named, storage_options) as reading:
        while some := list(islice(rows, _ROWS)):
            with translated_errors(state.store):
                planned = list(_plan(state, reading, some))
            for window in batched(planned, lambda each: _small_size(each[1]), _WINDOW):
                small = _read_small(reading, (plan for _, plan in window if isinstance(plan, _Planned)))
                for row, plan in window:
                    data = small.get(plan)
                    yield (
                        row,
                        _open(reading, row, plan) if data is None else content_file.of_bytes(data),
                    )
                small.clear()


def _plan(state: State, reading: Reading, rows: list[Row]) -> Iterator[tuple[Row, _Planned | ArchiveError]]:
    db, ever = reading.db, "valid_from" in rows[0]
    columns = pa.unify_schemas([_KEYS, _CHECKED])
    keys = {column: [row.get(column) for row in rows] for column in columns.names} | {
        "number": range(len(rows))
    }
    keys["sha256"] = [
        each if isinstance(each, str) else None for each in keys["sha256"]
    ]  # a user's may be bytes
    # In a bucket, a real file may have a member's path.
    keys["is_member"] = [row["path"].startswith(f"{row.get('container')}/") for row in rows]
    differs = " or ".join(f"e.{column} <> k.{column}" for column in _CHECKED.names)
    span = _span([row["path"] for row in rows])
    same = "e.path = k.path and coalesce(e.host = k.host, true)" + (
        " and e.valid_from = k.valid_from" if ever else ""
    )
    with ExitStack() as stack:
        asked = stack.enter_context(
            duck.named(db, f"from {stack.enter_context(duck.named(db, pa.table(keys, schema=columns)))}")
        )

        def matched(entries: str, where: str = "true") -> str:
            query = f"select number, {differs} as differs, e.* from {entries} e join {asked} k on {same} where {where}"
            return stack.enter_context(duck.named(db, query, shared=True))

        def numbers(query: str) -> set[int]:
            return {number for (number,) in db.execute(f"select number {query}").fetchall()}

        files, holders = matched(keyed_files(state, span, ever=ever), "not is_member"), None
        real, problems = numbers(f"from {files}"), dict[int, str]()
        # In a bucket, a folder may have a file's path.
        doubtful = {n for n, row in enumerate(rows) if n not in real or row.get("kind") == "dir"}
        entries = state.versions(span) if ever else state.entries(span)
        query = f"from {entries} e join {asked} k on {same} where kind <> 'file' and not is_member"
        no_files = doubtful & numbers(query) if doubtful else set()
        if doubtful - no_files and members.exist(state):
            is_left = f"number in (select unnest({sorted(doubtful - no_files - real)}::bigint[]))"
            inner = matched(members.entries(state, span, ever=ever, replaced=True), is_left)
            no_files |= numbers(f"from {inner} where kind <> 'file'")
            problems = dict(
                db.execute(f"select number, problem from {inner} where content is null").fetchall()
            )
            if paths := [
                path for (path,) in db.execute(f"select distinct container from {inner}").fetchall()
            ]:
                files = f"(from {files} union all by name from {inner} where kind = 'file')"
                holders = members.containers(state, spans.among(paths), ever=ever)
        contents = defaultdict[int, list[str | None]](list)
        for number, content in db.execute(f"select number, content from {files}").fetchall():
            contents[number].append(content)
        others = numbers(f"from {files} where differs")
        plans = {
            content: _Planned(batch, number)
            for batch in reading.batches(f"from {files}", _WHOLE, containers=holders, ahead=False)
            for number, content in enumerate(batch.contents)
        }
    above_roots = {folder for source in state.sources for folder in names.ancestors(source.root)}
    for number, row in enumerate(rows):
        found = contents[number]
        if number in no_files or (not found and row["path"] in above_roots):
            continue
        if not found:
            yield row, NotFoundError(f"{_place(row)} is not in the archive, at the time of this result")
        elif len(found) > 1:
            yield row, UsageError(f"{_place(row)} is on several hosts; keep the column host in the result")
        elif number in problems:
            yield row, unreadable_member(_place(row), problems[number])
        elif found[0] is None:
            yield row, NotReadableError(f"{state.user and state.user.name} may not read {_place(row)}")
        elif number in others:
            yield (
                row,
                UsageError(
                    f"this row describes another version of {_place(row)}; keep the column valid_from of `versions`, or query with {option('at')}"
                ),
            )
        else:
            yield row, plans[found[0]]


def _span(paths: list[str]) -> spans.Span:
    paths = [path for path in paths if path.startswith("/")] or ["/"]
    keys = list(map(names.split, paths))
    parent, name = max(keys)
    top = names.common_folder({parent or "/" for parent, _ in keys})
    return spans.Span(top, (spans.between(min(keys), (parent, name + "\0")),))


def _place(row: Row) -> str:
    return names.printable(f"{row['host']}:{row['path']}" if row.get("host") else row["path"])


def _small_size(plan: _Planned | ArchiveError) -> int:
    if isinstance(plan, ArchiveError) or plan.batch.sizes[plan.number] > plan.batch.largest_small:
        return 0
    return plan.batch.sizes[plan.number]


def _read_small(reading: Reading, plans: Iterable[_Planned]) -> dict[object, bytes]:
    numbers, found = defaultdict[Batch, list[int]](list), dict[object, bytes]()
    for batch, number in sorted(set(plans), key=lambda plan: plan.number):
        numbers[batch].append(number)
    for batch, its in numbers.items():
        for some in batched(its, batch.sizes.__getitem__):
            for number, data in zip(some, reading.opener.small(batch.take(some)), strict=True):
                if data is not None:
                    found[batch, number] = bytes(data)
    return found


def _open(reading: Reading, row: Row, plan: _Planned | ArchiveError) -> ContentFile:
    if isinstance(plan, ArchiveError):
        return content_file.of_readable(_Refusal(plan))
    try:
        source = _Source(reading, plan, _place(row))
    except NotStoredError as error:
        return content_file.of_readable(_Refusal(error, plan.batch.sizes[plan.number]))
    return content_file.of_readable(source, source.close)


class _Source(ExitStack):
    """An open content, whose errors name the file."""

    def __init__(self, reading: Reading, plan: _Planned, place: str) -> None:
        super().__init__()
        self._place = place
        with _naming(place):
            self._readable = self.enter_context(reading.opener.open(*plan))
        self.size = self._readable.size

    def extents(self) -> Extents:
        return self._readable.extents()

    def read(self, start: int, length: int) -> bytes:
        with _naming(self._place):
            return self._readable.read(start, length)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except Unread as unread:
        raise NotStoredError(
            f"the bytes of {place} are not in the archive",
            f"{unread}; `fsarchive ingest --content store` stores files from then on",
        ) from None


class _Refusal:
    def __init__(self, error: ArchiveError, size: int = 0) -> None:
        self._error, self.size = error, max(1, size)  # an empty file would never be asked for bytes

    def read(self, *_: int) -> NoReturn:
        raise self._error

    extents = read
