"""Users' SQL as DuckDB parses it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fsarchive.repository.catalog import Source
from fsarchive.storage import duck

Node = dict[str, Any]
_WILDCARDS = {"~~": "[%_]", "~~~": r"[*?[\\]"}  # of `like` and `glob`


def parse(database: duck.Database, query: str) -> Node:
    with database.cursor() as cursor:
        [(tree,)] = cursor.execute("select json_serialize_sql(?::varchar)", [query]).fetchall()
    return dict(json.loads(tree))


def nodes(tree: object) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(item := pending.pop(), dict):
            yield item
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()


def only_table(tree: Node) -> tuple[str, list[Node]]:
    """For a plain select from one table: its name, and conditions that each selected row meets."""
    select = tree["statements"][0]["node"] if tree.get("statements") else {}
    table, where = select.get("from_table"), select.get("where_clause")
    tables = [node for node in nodes(tree) if "table_name" in node]
    if not where or tables != [table] or tables[0]["column_name_alias"] or select["cte_map"]["map"]:
        return "", []
    conditions = where["children"] if where["type"] == "CONJUNCTION_AND" else [where]
    return tables[0]["table_name"].lower(), conditions


def rules_out(condition: Node, source: Source) -> bool:
    """Whether a condition surely holds for none of a source's entries."""
    test, column, texts = _comparison(condition)
    if column == "host" and test == "COMPARE_IN":
        return source.host not in texts
    if column not in ("path", "parent") or len(texts) != 1:
        return False
    if test in _WILDCARDS:
        prefix = re.split(_WILDCARDS[test], texts[0])[0]
    elif test in ("COMPARE_EQUAL", "^@", "starts_with", "is_within"):
        prefix = texts[0]
    else:
        return False
    return not (source.root.startswith(prefix) or prefix.startswith(source.root))


def _comparison(condition: Node) -> tuple[str, str, list[str]]:
    """The test, column and texts of a condition that compares a column with constant texts."""
    operands = [
        argument["expression"] for argument in condition.get("arguments", ()) if not argument.get("name")
    ]
    operands += condition.get("children", ())
    operands += (condition[side] for side in ("left", "right") if side in condition)
    constants = [operand.get("literal", {}) for operand in operands[1:]]
    if (
        not constants
        or "column_names" not in operands[0]
        or any(c.get("kind") != "STRING" for c in constants)
    ):
        return "", "", []
    test = str(condition.get("function_name", condition["type"]))
    return test, operands[0]["column_names"][-1].lower(), [constant["text"] for constant in constants]
