"""SQL for the rows that rules hide, and for when they hide them. A row has a `parent` and a `name`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from math import inf
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.times import EARLIEST, LATEST

ALWAYS = EARLIEST, LATEST + 1
NO_PERIODS = "null::bigint[][]"
Keys = tuple[str, str]  # the parents from one key up to, and not including, another

_IN_ONE_PATTERN = 400  # folders; with many more, RE2 gives up its quickest way of matching
_SKIPPED_RANGES = 24  # each is tested on every row that is read
WORTH_SKIPPING = 30_000  # rows, which is about two row groups


class Rule(NamedTuple):
    """Hides everything beneath a folder, except the children in `shown`."""

    folder: str
    shown: frozenset[str] | None  # None: the folder is closed
    period: tuple[int, int] = ALWAYS


_Hiding = tuple[tuple[int, int], frozenset[str]]  # a period, and the names that are spared


def left_by(rules: Sequence[Rule]) -> str:
    """SQL for the rows that some lasting rules leave visible.

    Most rules just close a folder, and one regular expression tests those several times faster than a search.
    """
    plain = {rule for rule in rules if not rule.shown and rule.folder != "/"}
    parts = (
        _outside(sorted(rule.folder for rule in plain)),
        _searched(*_ranges([rule for rule in rules if rule not in plain], _is_spared)),
    )
    return f"({' and '.join(part for part in parts if part != 'true') or 'true'})"


def periods_of(rules: Sequence[Rule]) -> str:
    """SQL for the periods in which the rules hide a row: a list of pairs of times, or null."""
    return _searched(*_ranges(rules, _periods))


def is_outside(periods: str, moment: str) -> str:
    return f"({periods} is null or len([p for p in {periods} if p[1] <= {moment} and {moment} < p[2]]) = 0)"


def by_source(values: Mapping[str, str], default: str) -> str:
    """One expression for the rows of several sources."""
    if len(set(values.values())) < 2:
        return next(iter(values.values()), default)
    cases = (f"when {sql.literal(source)} then {its}" for source, its in values.items() if its != default)
    return f"case source {' '.join(cases)} else {default} end"


def skipping(rules: Sequence[Rule], rows_before: Mapping[str, int]) -> str:
    """Ranges of parents with which DuckDB can skip row groups.

    They leave out the longest runs of hidden rows. `rows_before` gives, for some keys, the number of entries
    with a lower parent.
    """
    keys, leaves = _ranges(rules, _is_spared)
    runs = list[Keys]()
    for low, high, leaf in zip(keys, keys[1:], leaves, strict=False):
        if leaf == "false":
            is_next = runs and rows_before.get(runs[-1][1], -1) == rows_before.get(low)
            runs.append((runs.pop()[0] if is_next else low, high))
    rows = {run: rows_before.get(run[1], inf) - rows_before.get(run[0], 0) for run in runs}
    longest = sorted((run for run in runs if rows[run] >= WORTH_SKIPPING), key=lambda run: -rows[run])
    bounds = ["", *(key for run in sorted(longest[:_SKIPPED_RANGES]) for key in run), "0"]
    between = zip(map(sql.literal, bounds[::2]), map(sql.literal, bounds[1::2]), strict=True)
    return (
        f"({' or '.join(f'(parent >= {low} and parent < {high})' for low, high in between)})"
        if longest
        else "true"
    )


def parents_in(folder: str) -> tuple[Keys, Keys]:
    """The folder itself, and those beneath it. Names such as `a b` sort between `a` and `a/`."""
    return (folder, folder + "\1"), ("/\1" if folder == "/" else folder + "/", folder.rstrip("/") + "0")


def _outside(folders: list[str]) -> str:
    if len(folders) <= _IN_ONE_PATTERN:
        pattern = sql.literal(f"^(?:{'|'.join(map(re.escape, folders))})(?:/|$)")
        return f"not regexp_matches(parent, {pattern})" if folders else "true"
    low, high = folders[: len(folders) // 2], folders[len(folders) // 2 :]
    astride = [folder for folder in low if high[0].startswith(folder)]
    return f"if(parent < {sql.literal(high[0])}, {_outside(low)}, {_outside(astride)} and {_outside(high)})"


def _searched(keys: list[str], leaves: list[str]) -> str:
    if len(leaves) == 1:
        return leaves[0]
    half = len(keys) // 2
    low, high = _searched(keys[:half], leaves[:half]), _searched(keys[half:], leaves[half:])
    return f"if(parent < {sql.literal(keys[half])}, {low}, {high})"


def _ranges(rules: Sequence[Rule], leaf_of: Callable[[Set[_Hiding]], str]) -> tuple[list[str], list[str]]:
    """Keys, and the SQL that applies from each key to the next."""
    changes = defaultdict[str, Counter[_Hiding]](Counter)
    for rule in rules:
        for (low, high), spared, count in _parts(rule):
            changes[low][rule.period, spared] += count
            changes[high][rule.period, spared] -= count
    holding = Counter[_Hiding]()
    keys, leaves = [""], [leaf_of(holding.keys())]
    for key in sorted(changes):
        holding.update(changes[key])
        holding = +holding
        if (leaf := leaf_of(holding.keys())) != leaves[-1]:
            keys.append(key)
            leaves.append(leaf)
    return keys, leaves


def _parts(rule: Rule) -> Iterator[tuple[Keys, frozenset[str], int]]:
    """Ranges in which a rule hides all but some names. With -1, the range is exempt instead."""
    children, deeper = parents_in(rule.folder)
    yield children, rule.shown or frozenset(), 1
    yield deeper, frozenset(), 1
    for name in rule.shown or ():
        yield from ((keys, frozenset(), -1) for keys in parents_in(names.join(rule.folder, name)))


def _is_spared(hidings: Set[_Hiding]) -> str:
    if not hidings:
        return "true"
    spared = frozenset.intersection(*(its for _, its in hidings))
    return f"name in ({sql.literals(spared)})" if spared else "false"


def _periods(hidings: Set[_Hiding]) -> str:
    if not hidings:
        return NO_PERIODS
    lists = (
        f"if(name in ({sql.literals(spared)}), [], [{list(period)}])" if spared else f"[{list(period)}]"
        for period, spared in hidings
    )
    return f"list_concat({', '.join(sorted(lists))})::bigint[][]"
