"""Rows for people to read, as text or HTML. Whatever a name holds, it stays text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import Any

from fsarchive import names, times
from fsarchive.output.meanings import PLAIN
from fsarchive.units import format_size

Row = Sequence[Any]
_BYTES = re.compile(
    r"(\w+_)?(size|allocated|bytes|reclaimable)|(size|allocated)_delta|bytes_\w+|used|capacity"
)
_SIGNED_BYTES = {
    "size_delta",
    "allocated_delta",
    "new",
    "grown",
    "shrunk",
    "deleted",
    "moved",
    "excluded",
    "growth",
}
_IDENTIFIERS = {"uid", "gid", "device", "inode", PLAIN}
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL.*")
_SCAN_TIMES = {"scanned_at", "valid_from", "valid_to", "indexed_at", "checked_at", "copy_checked_at"}
_MEASURED_ROWS = 1000  # widths come from these, so that a long result can stream


def is_numeric(kind: str) -> bool:
    return bool(_NUMERIC.fullmatch(kind))


def is_bytes(column: str) -> bool:
    return bool(_BYTES.fullmatch(column)) or column in _SIGNED_BYTES


def cell(column: str, value: object, *, exact: bool = False) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() if column == "mode":
            return f"{value:04o}"
        case int() if exact or column in _IDENTIFIERS:
            return str(value)
        case int() if column in _SIGNED_BYTES:
            return "+" * (value > 0) + format_size(value)
        case int():
            return format_size(value) if _BYTES.fullmatch(column) else f"{value:,}"
        case float() | Decimal() if not exact and column in ("share", "cost"):
            return f"{value:.1%}" if column == "share" else f"{value:,.2f}"
        case float() if not exact and column == "tb_months":
            return f"{value:,.3f}" if value >= 0.001 else "<0.001"
        case datetime() if value.tzinfo and 1 < value.year < 9999:
            return times.format_time(value)
        case _:
            return names.printable(str(value))


def _with_distinct_times(types: dict[str, str], rows: Iterable[Row]) -> Iterator[Row]:
    """In --at, a time in whole seconds selects the last scan of that second.

    So earlier scans of that second show fractions.
    """
    numbers = [n for n, name in enumerate(types) if name in _SCAN_TIMES and "TIME ZONE" in types[name]]
    rest = iter(rows)
    while batch := list(islice(rest, _MEASURED_ROWS)):
        shown = sorted({row[n] for row in batch for n in numbers if isinstance(row[n], datetime)})
        earlier = {a for a, b in pairwise(shown) if a.replace(microsecond=0) == b.replace(microsecond=0)}
        for row in batch:
            yield (
                [
                    value.astimezone().isoformat(" ", "microseconds")
                    if n in numbers and value in earlier
                    else value
                    for n, value in enumerate(row)
                ]
                if earlier
                else row
            )


def text_table(
    types: dict[str, str], rows: Iterable[Row], meanings: Mapping[str, str], *, exact: bool = False
) -> Iterator[str]:
    columns = [meanings.get(column, column) for column in types]
    texts = (
        [cell(column, value, exact=exact) for column, value in zip(columns, row, strict=True)]
        for row in _with_distinct_times(types, rows)
    )
    first = [list(map(names.printable, types)), *islice(texts, _MEASURED_ROWS)]
    widths = [max(map(_width, column)) for column in zip(*first, strict=True)]
    numeric = [bool(_NUMERIC.fullmatch(kind)) for kind in types.values()]
    for line in chain(first, texts):
        gaps = (" " * (width - _width(text)) for text, width in zip(line, widths, strict=True))
        padded = [
            gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True)
        ]
        yield "  ".join(padded if numeric[-1] else [*padded[:-1], line[-1]])


def text_record(types: dict[str, str], row: Row) -> Iterator[str]:
    """One row as a line for each column, leaving out nulls."""
    width = max(map(len, types))
    for column, value in zip(types, row, strict=True):
        if text := cell(column, value):
            exact = f" ({value:,} bytes)" if _BYTES.fullmatch(column) and value >= 1024 else ""
            yield f"{column:<{width}}  {text}{exact}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def html_parts(
    types: dict[str, str], rows: Iterable[Row], footer: Iterable[str], meanings: Mapping[str, str]
) -> Iterator[str]:
    columns = [meanings.get(column, column) for column in types]
    styles = [
        f"text-align:{'right' if _NUMERIC.fullmatch(kind) else 'left'};white-space:pre"
        for kind in types.values()
    ]

    def tag(name: str, style: str, text: str, title: str = "") -> str:
        return f'<{name} style="{style}"{title}>{html.escape(text)}</{name}>'

    def data(column: str, style: str, value: object) -> str:
        is_size = type(value) is int and (_BYTES.fullmatch(column) or column in _SIGNED_BYTES)
        return tag("td", style, cell(column, value), f' title="{value:,} bytes"' if is_size else "")

    head = "".join(tag("th", style, column) for column, style in zip(types, styles, strict=True))
    # The classes keep JupyterLab from typesetting what stands between two dollar signs.
    yield f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{head}</tr></thead><tbody>'
    yield from (
        f"<tr>{''.join(map(data, columns, styles, row))}</tr>" for row in _with_distinct_times(types, rows)
    )
    notes = "".join(f"<div><small>{html.escape(line)}</small></div>" for line in footer)
    yield f"</tbody></table>{notes}</div>"
