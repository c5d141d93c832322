"""Users' own SQL, over the public views."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import duckdb

from fsarchive.errors import QueryError, UsageError
from fsarchive.output import lineage, syntax
from fsarchive.output.column_units import VIEWS, Units
from fsarchive.output.parameters import Params, with_paths_as_text
from fsarchive.output.result import Result, units_of_tables
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.views import derived, script
from fsarchive.views.state import State


def connect(state: State) -> duck.Connection:
    with translated_errors(state.store):
        return _connect(script.script(state, derived.tables(state)))


def _connect(views: str) -> duck.Connection:
    return duck.connect().execute(views)


_shared = lru_cache(4)(_connect)


def run(state: State, query: str, params: Params | None, tables: Mapping[str, object]) -> Result:
    if "data_table" in query.lower():  # the only view that reads packs
        state.store.check_packs(state.catalogs)
    words = set(re.findall(r"\w+", query.lower()))
    named = [name for name in derived.tables(state) if {"derived", name} <= words]
    with translated_errors(state.store):
        connection = _shared(script.script(state, named))

    def traced(result: Result) -> Units:
        return lineage.units_of(tree, {**VIEWS, **units_of_tables(tables)}, result.columns)

    query = _one_query(connection, query)
    tree = syntax.parse(duck.Database(connection.cursor), query)
    for node in syntax.nodes(tree):
        if "table_name" in node and node.get("schema_name", "").lower() == "derived":
            derived.version_of(state, node["table_name"].lower())  # its error says how to make one
    database = duck.Database(connection.cursor, state.store).with_tables(tables)
    params = None if params is None else with_paths_as_text(params)
    result = Result(
        query if tables else _narrowed(state, query, tree), database, params, _units=traced, _state=state
    )
    _ = result.columns  # bind it now, so that a mistake raises where the query was written
    return result


def _narrowed(state: State, query: str, tree: syntax.Node) -> str:
    """The query without the sources that its conditions rule out, so that damage to those cannot fail it.

    DuckDB does that by itself only for `host = …`.
    """
    view, conditions = syntax.only_table(tree)
    near = state.narrowed(lambda source: not any(syntax.rules_out(each, source) for each in conditions))
    if view not in ("entries", "files", "versions") or state.user or len(near.sources) == len(state.sources):
        return query
    return f"with {view} as ({script.rows_of(near, view)})\nfrom (\n{query}\n)"


def _one_query(connection: duck.Connection, text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise UsageError("the query is not valid UTF-8; in a name, write such a byte b as chr(1113856 + b)")
    with translated_errors(), connection.cursor() as cursor:
        statements = cursor.extract_statements(text)
    if len(statements) != 1:
        raise QueryError(f"give one query, not {len(statements)}; for scripts, use connect() or views.sql")
    if statements[0].type.name not in ("SELECT", "MULTI"):  # MULTI: a PIVOT
        raise QueryError(
            f"the archive is read-only here, and this is no query but {statements[0].type.name}; "
            "to save a result use -o FILE, and for other statements connect() or views.sql"
        )
    # It will be put in parentheses, where a closing semicolon cannot stand.
    encoded = text.encode()
    ends = [offset for offset, _ in duckdb.tokenize(text) if encoded[offset : offset + 1] == b";"]
    return bytes(32 if offset in ends else byte for offset, byte in enumerate(encoded)).decode().strip()


def portable_script(state: State) -> str:
    """With full paths or URLs if DuckDB can take them literally; else for a DuckDB started in the archive's folder."""
    portable = replace(state, portable=True)
    return script.check_files(portable) + script.script(portable, derived.tables(portable))
