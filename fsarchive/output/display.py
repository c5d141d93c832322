"""Rows for people to read, as text or HTML. Whatever a name holds, it stays text."""

import html
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import Any

from fsarchive import names, times
from fsarchive.output.column_units import IN_BYTES, Unit, Units
from fsarchive.units import format_size

Row = Sequence[Any]
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DOUBLE|FLOAT|DECIMAL.*")
_MEASURED_ROWS = 1000  # widths come from these, so that a long result can stream


def is_numeric(kind: str) -> bool:
    return bool(_NUMERIC.fullmatch(kind))


def cell(unit: Unit, value: object, *, exact: bool = False) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() if unit is Unit.MODE:
            return f"{value:04o}"
        case int() | float() | Decimal() if not exact and math.isfinite(value):
            return _number(unit, value)
        case datetime() if value.tzinfo and 1 < value.year < 9999:
            return times.format_time(value)
        case _:
            return names.printable(str(value))


def _number(unit: Unit, value: int | float | Decimal) -> str:
    match unit:
        case Unit.BYTES_CHANGED if value > 0:
            return f"+{format_size(round(value))}"
        case Unit.BYTES | Unit.BYTES_CHANGED:
            return format_size(round(value))
        case Unit.COUNT if isinstance(value, int):
            return f"{value:,}"
        case Unit.SHARE:
            return f"{value:.1%}"
        case Unit.MONEY:
            return f"{value:,.2f}"
        case Unit.TB_MONTHS:
            return f"{value:,.3f}" if value >= 0.001 else "<0.001"
        case _:
            return str(value)


def _with_distinct_times(types: dict[str, str], units: Units, rows: Iterable[Row]) -> Iterator[Row]:
    """In --at, a time in whole seconds selects the last scan of that second.

    So earlier scans of that second show fractions.
    """
    numbers = [
        n for n, name in enumerate(types) if units[name] is Unit.SCAN_TIME and "TIME ZONE" in types[name]
    ]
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
    types: dict[str, str], rows: Iterable[Row], units: Units, *, exact: bool = False
) -> Iterator[str]:
    texts = (
        [cell(units[column], value, exact=exact) for column, value in zip(types, row, strict=True)]
        for row in _with_distinct_times(types, units, rows)
    )
    first = [list(map(names.printable, types)), *islice(texts, _MEASURED_ROWS)]
    widths = [max(map(width, column)) for column in zip(*first, strict=True)]
    numeric = [bool(_NUMERIC.fullmatch(kind)) for kind in types.values()]
    for line in chain(first, texts):
        gaps = (" " * (room - width(text)) for text, room in zip(line, widths, strict=True))
        padded = [
            gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True)
        ]
        yield "  ".join(padded if numeric[-1] else [*padded[:-1], line[-1]])


def text_record(types: dict[str, str], row: Row, units: Units) -> Iterator[str]:
    """One row as a line for each column, leaving out nulls."""
    room = max(map(len, types))
    for column, value in zip(types, row, strict=True):
        if text := cell(units[column], value):
            exact = f" ({value:,} bytes)" if units[column] is Unit.BYTES and value >= 1024 else ""
            yield f"{column:<{room}}  {text}{exact}"


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def html_parts(
    types: dict[str, str], rows: Iterable[Row], footer: Iterable[str], units: Units
) -> Iterator[str]:
    styles = [
        f"text-align:{'right' if _NUMERIC.fullmatch(kind) else 'left'};white-space:pre"
        for kind in types.values()
    ]

    def tag(name: str, style: str, text: str, title: str = "") -> str:
        return f'<{name} style="{style}"{title}>{html.escape(text)}</{name}>'

    def data(column: str, style: str, value: object) -> str:
        is_size = type(value) is int and units[column] in IN_BYTES
        return tag("td", style, cell(units[column], value), f' title="{value:,} bytes"' if is_size else "")

    head = "".join(tag("th", style, column) for column, style in zip(types, styles, strict=True))
    # The classes keep JupyterLab from typesetting what stands between two dollar signs.
    yield f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{head}</tr></thead><tbody>'
    yield from (
        f"<tr>{''.join(map(data, types, styles, row))}</tr>"
        for row in _with_distinct_times(types, units, rows)
    )
    notes = "".join(f"<div><small>{html.escape(line)}</small></div>" for line in footer)
    yield f"</tbody></table>{notes}</div>"
