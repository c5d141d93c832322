"""The units of a user's query. Each column gets that of the columns from which it is computed, whatever its name."""

from collections.abc import Iterable, Mapping, Sequence

from fsarchive.output.column_units import IN_BYTES, Unit, Units
from fsarchive.output.syntax import Node

Tables = Mapping[str, Units]  # all names are in lower case
# A query's columns in order. One that DuckDB will name has the name "", and None stands for unknown ones.
Outputs = list[tuple[str, Unit] | None]

_COUNTING = {"count", "count_star", "count_if", "countif", "approx_count_distinct"}
_OF_FIRST_ARGUMENT = {
    *(
        "sum",
        "min",
        "max",
        "avg",
        "mean",
        "median",
        "quantile",
        "quantile_cont",
        "quantile_disc",
        "any_value",
    ),
    *("first", "last", "arg_min", "arg_max", "min_by", "max_by", "lag", "lead", "first_value", "last_value"),
    *("abs", "round", "floor", "ceil", "nullif", "favg", "geomean", "weighted_avg", "approx_quantile"),
}
_OF_ALL_ARGUMENTS = {"+", "-", "greatest", "least", "ifnull"}


def units_of(tree: Node, tables: Tables, columns: Sequence[str]) -> dict[str, Unit]:
    """`columns` are those that DuckDB found the query to have."""
    outputs = _outputs(tree["statements"][0]["node"], tables) if tree.get("statements") else []
    by_name = _by_name(outputs)
    units = {column: by_name.get(column.lower(), Unit.PLAIN) for column in columns}
    # Up to the first `*` from either end, a column is also known by its position.
    for direction in (1, -1):
        for column, output in zip(columns[::direction], outputs[::direction], strict=False):
            if output is None:
                break
            units[column] = output[1]
    return units


def _outputs(query: Node, tables: Tables) -> Outputs:
    for entry in query["cte_map"]["map"]:
        named = _renamed(_outputs(entry["value"]["query_node"], tables), entry["value"]["aliases"])
        tables = {**tables, entry["key"].lower(): named}
    if query["type"] == "SET_OPERATION_NODE":
        first, *others = (_outputs(each, tables) for each in query["children"])
        return _united(first, others, by_name=query["setop_type"] == "UNION_BY_NAME")
    if query["type"] != "SELECT_NODE":
        return []
    scope, outputs = _scope(query["from_table"], tables), Outputs()
    for item in query["select_list"]:
        if item["class"] == "STAR":
            outputs += [None, *_star(item, scope, tables).items(), None]
            continue
        unit = _unit(item, scope, tables) or Unit.PLAIN
        name = (item["alias"] or item.get("column_names", [""])[-1]).lower()
        outputs.append((name, unit))
        scope[""] = {name: unit, **scope[""]}  # a later item may use this one's name
    return outputs


def _united(first: Outputs, others: list[Outputs], *, by_name: bool) -> Outputs:
    if by_name:
        return [None, *(output for each in (*others, first) for output in each), None]
    united = Outputs()
    for number, output in enumerate(first):
        beside = [each[number] for each in others if number < len(each)]
        agrees = output is None or all(other and other[1] == output[1] for other in beside)
        united.append(output if agrees else (output[0] if output else "", Unit.PLAIN))
    return united


def _scope(table: Node, tables: Tables) -> dict[str, Units]:
    """The units of what a query reads: by each table's name, and under "" for all together."""
    if table["type"] == "JOIN":
        left, right = _scope(table["left"], tables), _scope(table["right"], tables)
        return left | right | {"": {**right[""], **left[""]}}
    name = (table.get("table_name") or table.get("function", {}).get("function_name", "")).lower()
    if table["type"] == "SUBQUERY":
        units = _renamed(_outputs(table["subquery"]["node"], tables), table["column_name_alias"])
    else:
        units = {} if table.get("column_name_alias") else dict(tables.get(name, {}))
    return {table["alias"].lower() or name: units, "": units}


def _star(star: Node, scope: Tables, tables: Tables) -> dict[str, Unit]:
    if star["columns"]:
        return {}
    units = dict(scope.get(star["relation_name"].lower(), {}))
    for entry in star["replace_list"]:
        units[entry["key"].lower()] = _unit(entry["value"], scope, tables) or Unit.PLAIN
    for name in star["exclude_list"]:
        units.pop(name.lower(), None)
    renamed = {entry["key"]["column"].lower(): entry["value"].lower() for entry in star["rename_list"]}
    return {renamed.get(name, name): unit for name, unit in units.items()}


def _unit(node: Node, scope: Tables, tables: Tables) -> Unit | None:
    """None for a constant, which takes the unit of what stands beside it."""
    function = node.get("function_name", "").lower()
    arguments = [argument["expression"] for argument in node.get("arguments", ())]
    if node["class"] == "CONSTANT":
        return None
    if node["class"] == "COLUMN_REF":
        *_, table, column = "", *map(str.lower, node["column_names"])
        return scope.get(table, {}).get(column, Unit.PLAIN)
    if node["class"] == "SUBQUERY" and node["subquery_type"] == "SCALAR":
        [first, *_] = _outputs(node["subquery"]["node"], tables) or [None]
        return first[1] if first else Unit.PLAIN
    if function in _COUNTING:
        return Unit.COUNT
    if function in ("/", "//"):  # bytes for each of some things, such as an average
        amount, divisor = (_unit(argument, scope, tables) for argument in arguments)
        return amount if amount in IN_BYTES and divisor is Unit.COUNT else Unit.PLAIN
    if node["class"] == "CAST":
        operands = [node["child"]]
    elif node["class"] == "CASE":
        operands = [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
    elif node["type"] == "OPERATOR_COALESCE":
        operands = node["children"]
    elif function == "if":
        operands = arguments[1:]
    elif function in _OF_FIRST_ARGUMENT:
        operands = arguments[:1]
    elif function in _OF_ALL_ARGUMENTS:
        operands = arguments
    else:
        return Unit.PLAIN
    units = {_unit(operand, scope, tables) for operand in operands} - {None}
    return Unit.PLAIN if len(units) > 1 else next(iter(units), None)


def _renamed(outputs: Outputs, names: Iterable[str]) -> dict[str, Unit]:
    """As by `AS t(a, b)`, which renames the first columns."""
    names = list(names)
    first, rest = outputs[: len(names)], outputs[len(names) :]
    if None in first:
        return {}
    return _by_name(rest) | {name.lower(): each[1] for name, each in zip(names, first, strict=False) if each}


def _by_name(outputs: Outputs) -> dict[str, Unit]:
    return dict(filter(None, outputs))
