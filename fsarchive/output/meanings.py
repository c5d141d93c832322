"""Which stored column each column of a user's query comes from, so that only sizes are formatted as sizes."""

from collections.abc import Iterable

from fsarchive import schema
from fsarchive.output.syntax import Node, nodes

PLAIN = ""  # a number of which nothing is known
_STORED = {*schema.ENTRIES, *schema.TOTALS, *schema.SCANS, "capacity", "used", "free_bytes"}
_COUNTING = {"count", "count_star", "count_if"}
_KEEPING_UNITS = {"sum", "min", "max", "any_value", "first", "last", "lag", "lead", "abs", "+", "-"}


def meanings(tree: Node, columns: Iterable[str]) -> dict[str, str]:
    named = {node["alias"]: node for node in nodes(tree) if node.get("alias") and "class" in node}

    def of_name(name: str, seen: frozenset[str]) -> str:
        if name == "cost":  # this only chooses the decimals of a fraction
            return name
        if name in named and name not in seen:
            return of(named[name], seen | {name})
        # A column without an alias is named after its expression.
        function, _, argument = name.removesuffix(")").partition("(")
        if function in _COUNTING:
            return "files"
        return of_name(argument, seen) if function in _KEEPING_UNITS else name if name in _STORED else PLAIN

    def of(node: Node, seen: frozenset[str]) -> str:
        if node["class"] == "COLUMN_REF":
            return of_name(node["column_names"][-1], seen)
        if node["class"] == "CAST":
            return of(node["child"], seen)
        if node.get("function_name") in _COUNTING:
            return "files"
        if node["type"] == "OPERATOR_COALESCE":
            return of(node["children"][0], seen)
        is_kept = node.get("function_name") in _KEEPING_UNITS and node.get("arguments")
        return of(node["arguments"][0]["expression"], seen) if is_kept else PLAIN

    return {column: of_name(column, frozenset()) for column in columns}
