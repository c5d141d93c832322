"""SQL for the rows that sources have in a span. It names each file once, however many sources there are."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.repository.catalog import Source
from fsarchive.repository.registry import SourceTable
from fsarchive.schema import Columns
from fsarchive.storage.files import File
from fsarchive.tables import spans
from fsarchive.tables.spans import Range, Span
from fsarchive.views.checked import Checked, of_version

USED = "greatest(atime, mtime) as used"
_FEW = 8  # with this few files, reading them is quicker than parsing their first rows

Read = Callable[[list[File], Columns], str]  # numbers each row's `file`


class _Part(NamedTuple):
    label: str
    source: Source
    file: File


def selects(
    read: Read,
    table: SourceTable,
    labelled: Sequence[tuple[str, Source]],
    span: Span,
    since: int | None,
    checked: Checked | None,
) -> Iterator[str]:
    """A table's current rows and, given `since`, those of the history files that reach past it.

    Entries need `checked`, as it is now.
    """
    reached = [(label, source) for label, source in labelled if span.reaches(source.root)]
    for keys in span.ranges:
        # Files are read together if they have the same secured files beside them.
        groups = defaultdict[tuple[bool, bool, tuple[str | None, ...]], list[_Part]](list)
        for label, source in reached:
            files, after = source.table(table.name), source.last_kept_time(since)
            is_root = span.has_only_root(source.root)
            wanted = spans.only(source.root).ranges[0] if span.is_roots else keys
            for file in filter(wanted.overlaps, files.current):
                is_known = is_root and _starts_with_root(file, source)
                groups[False, is_known, _secured(file)].append(_Part(label, source, file))
            for file in filter(wanted.overlaps, files.history) if after is not None else ():
                if (file.until or 0) > (after or 0):
                    groups[True, False, _secured(file)].append(_Part(label, source, file))
        for (is_past, is_known, _), parts in groups.items():
            columns = (table.history if is_past else table.current).columns
            is_quicker = is_known and len(parts) > _FEW
            rows = _first_rows(parts, columns) if is_quicker else read([part.file for part in parts], columns)
            yield _select(table, parts, rows, span, keys, checked, is_past=is_past)


def _select(
    table: SourceTable,
    parts: list[_Part],
    rows: str,
    span: Span,
    keys: Range,
    checked: Checked | None,
    *,
    is_past: bool,
) -> str:
    each, sources = sql.by_file, [part.source for part in parts]
    ids = each([source.id for source in sources])
    columns = [f"{each([s.host for s in sources])} as host", f"{ids} as source"]
    columns += [f"{each([part.label for part in parts])} as visibility", "* exclude (file)"]
    columns += [] if is_past else ["null::timestamptz as valid_to"]
    if checked and is_past:
        columns += ["last_seen as checked_at", USED]
    elif checked:
        whole = f"make_timestamptz({each([str(checked.at(s, span.top)) for s in sources])}::bigint)"
        covered = checked.with_refreshes(whole, ids, sources, span)
        columns += [
            "null::varchar as ended",
            f"coalesce(last_seen, {of_version(covered)}) as checked_at",
            USED,
        ]
    condition = keys.condition
    if span.is_roots:
        roots = [source.root for source in sources]
        condition = (
            spans.only(roots[0]).condition
            if len(set(roots)) == 1
            else f"path_of(parent, name) = {each(roots)}"
        )
    return f"select {', '.join(columns)} from {rows} where {condition}"


def _secured(file: File) -> tuple[str | None, ...]:
    return tuple(secured.group for secured in file.secured)


def _starts_with_root(file: File, source: Source) -> bool:
    return bool(file.first_row) and file.first == names.split(source.root)


def _first_rows(parts: list[_Part], columns: Columns) -> str:
    rows = (f'{{"file":{number},{(part.file.first_row or "")[1:]}' for number, part in enumerate(parts, 1))
    return sql.json_rows(columns | {"file": "INTEGER"}, rows)
