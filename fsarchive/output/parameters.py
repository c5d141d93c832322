"""The parameters of a query that is built on another, which may have its own."""

import os
from collections.abc import Mapping, Sequence
from itertools import count

from fsarchive import names
from fsarchive.errors import QueryError
from fsarchive.output import syntax
from fsarchive.storage import duck

Params = Sequence[object] | Mapping[str, object]


def with_paths_as_text(given: Params) -> Params:
    """A lone value counts as a list of one."""

    def stored(value: object) -> object:
        return names.typed(value) if isinstance(value, os.PathLike) else value

    if isinstance(given, Mapping):
        return {name: stored(value) for name, value in given.items()}
    if isinstance(given, str | bytes) or not isinstance(given, Sequence):
        return [stored(given)]
    return list(map(stored, given))


def joined(
    database: duck.Database, earlier: Params | None, query: str, given: Params | None
) -> tuple[str, Params | None]:
    """The query with its placeholders renamed so that they differ from the earlier ones, and the values of both."""
    if given is None:
        return query, earlier
    given = with_paths_as_text(given)
    if not earlier:
        return query, given
    tree = syntax.parse(database, query)
    if tree["error"]:
        raise QueryError(tree["error_message"])
    used = {node["query_location"]: node for node in syntax.nodes(tree) if node.get("class") == "PARAMETER"}
    values, both = _by_name(given), _by_name(earlier)
    if odd := values.keys() ^ {node["identifier"].lower() for node in used.values()}:
        raise QueryError(
            f"the parameter ${min(odd)} {'is not used' if min(odd) in values else 'has no value'}"
        )
    # DuckDB does not mix numbers and names.
    prefix = "" if all(map(str.isdecimal, both)) else "p"
    free = (name for number in count(1) if (name := f"{prefix}{number}") not in both)
    renamed = dict(zip(values, free, strict=False))
    text = bytearray(query.encode())
    for start, node in sorted(used.items(), reverse=True):
        text[start : start + node["query_location_length"]] = (
            f" ${renamed[node['identifier'].lower()]} ".encode()
        )
    return text.decode(), both | {renamed[name]: value for name, value in values.items()}


def _by_name(params: Params) -> dict[str, object]:
    pairs = params.items() if isinstance(params, Mapping) else enumerate(params, 1)
    return {str(name).lower(): value for name, value in pairs}
