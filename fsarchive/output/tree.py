"""The rows of `du` as a tree."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fsarchive import names
from fsarchive.output import display
from fsarchive.output.result import Result

Folder = tuple[str, str]  # host and path


def text_tree(result: Result, *, exact: bool) -> Iterator[bytes]:
    """Each folder under the nearest one above it that has a row, in the result's order."""
    numbers = [column for column in result.shown if column in result.types and column not in ("host", "path")]
    rows = {(host, path): values for host, path, *values in result.select("host", "path", *numbers).rows()}
    children = defaultdict[Folder | None, list[Folder]](list)
    for host, path in rows:
        children[
            next(((host, p) for p in reversed(names.ancestors(path)) if (host, p) in rows), None)
        ].append((host, path))

    def lines() -> Iterator[list[Any]]:
        pending = [
            (top, ":".join(top) if "host" in result.shown else top[1], "") for top in reversed(children[None])
        ]
        while pending:
            folder, label, indent = pending.pop()
            yield [*rows[folder], label]
            for number, child in enumerate(reversed(children[folder])):
                branch, trunk = ("├── ", "│   ") if number else ("└── ", "    ")
                pending.append((child, indent + branch + names.relative(child[1], folder[1]), indent + trunk))

    types = {column: result.types[column] for column in (*numbers, "path")}
    return (f"{line}\n".encode() for line in display.text_table(types, lines(), result.units, exact=exact))
