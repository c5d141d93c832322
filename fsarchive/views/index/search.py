"""Finding entries by name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import compress
from operator import and_
from typing import NamedTuple

from fsarchive import schema, sql
from fsarchive.errors import DecryptionError, system_errors
from fsarchive.repository.catalog import PartsIndex, Source
from fsarchive.sql import literal
from fsarchive.tables.index import prefixes, trigrams
from fsarchive.tables.spans import EVERYTHING, Span
from fsarchive.views.parts import without_indexed_names
from fsarchive.views.state import State

_COLUMNS = dict.fromkeys(("source", "parent", "name"), "VARCHAR")


class _Searched(NamedTuple):
    source: Source
    files: PartsIndex
    is_current: str  # SQL that is true unless the row's part has been replaced


def candidates(state: State, span: Span, globs: Sequence[str]) -> str | None:
    """The `source, parent, name` of all entries whose folded names match, plus some false hits.

    An entry has a row for each glob that may match it, with that glob's `number`. If no index covers it,
    it has one row, with null. None if no index helps.
    """
    searched = list(_searched(state, span))
    if not searched or state.at is not None:
        return None
    selects = [
        f"select *, {number} as number from ({select})"
        for number, glob in enumerate(globs)
        for select in _selects(state, searched, glob)
    ]
    return _with_unindexed(state, span, selects, _COLUMNS | {"number": "INTEGER"})


def _selects(state: State, searched: list[_Searched], glob: str) -> list[str]:
    folded = glob.lower() if glob.isascii() else state.fetch(f"select folded({literal(glob)})")[0][0]
    first, *_, last = pieces = re.split(r"[*?]", folded) * (1 if re.search(r"[*?]", folded) else 2)
    longest = max(pieces, key=len)
    if longest not in (first, last) and len(longest.encode()) >= 3:
        selects = [
            _select(state, some, "names", f"block in {blocks} and contains(key, {literal(longest)})")
            for blocks, some in _by_blocks(state, searched, pieces).items()
        ]
    elif len(last) > len(first):
        some = _having(state, searched, {"endings": last[::-1]})
        selects = [_select(state, some, "endings", _starting(last[::-1]))] if some else []
    elif first == folded:
        some = _having(state, searched, {"names": first, "endings": first[::-1]}, is_whole=True)
        selects = [_select(state, some, "names", f"key = {literal(first)}")] if some else []
    else:
        matches = _starting(first)
        if longest != first:
            matches += f" and contains(key, {literal(longest)})"
        some = _having(state, searched, {"names": first})
        selects = [_select(state, some, "names", matches)] if some else []
    return selects


def named(state: State, span: Span, wanted: Collection[str]) -> str:
    """The `host, parent, name` of the entries with exactly these names, which are ASCII."""
    rows = state.stored(span)
    if (searched := list(_searched(state, span))) and state.at is None:
        keys = f"key in ({sql.literals(map(str.lower, wanted))})"
        rows = _with_unindexed(state, span, [_select(state, searched, "names", keys)], _COLUMNS)
        rows = f"(from {rows} join {state.source_rows()} on source = id)"
    return f"(select host, parent, name from {rows} where name in ({sql.literals(wanted)}))"


def _with_unindexed(state: State, span: Span, selects: list[str], columns: dict[str, str]) -> str:
    indexed = state.shown(f"(from {sql.union(selects, columns)} where {span.condition})", span)
    others = without_indexed_names(state).stored(span)
    return f"(from {indexed} union all by name select source, parent, name from {others})"


def every_name(state: State, order: str) -> str:
    """All that the indexes list, by `names` or by `endings`."""
    return f"({_select(state, list(_searched(state, EVERYTHING)), order, 'true')})"


def _searched(state: State, span: Span) -> Iterator[_Searched]:
    for source in (source for source in state.sources if span.reaches(source.root)):
        for index, parts in source.entries.indexed:
            if index.names and any(map(span.overlaps, parts.values())):
                replaced = (
                    f"(parent, name) between {_key(part.first)} and {_key(part.last)}"
                    for number, part in enumerate(index.parts)
                    if number not in parts
                )
                yield _Searched(source, index, f"not ({' or '.join(replaced) or 'false'})")


def _having(
    state: State, searched: list[_Searched], texts: Mapping[str, str], *, is_whole: bool = False
) -> list[_Searched]:
    """The indexes that may have, in each order, a key that begins with its text."""
    probes = {order: its for order, text in texts.items() if (its := prefixes.probe(text, is_whole=is_whole))}

    def may_have(each: _Searched) -> bool:
        bloom, names = each.files.prefixes, each.files.names
        if not (probes and bloom and names):
            return True
        with (
            system_errors(f"read {bloom.path}"),
            suppress(FileNotFoundError, DecryptionError),  # `check` reports it; the answer does not need it
            state.store.open(bloom) as stream,
        ):
            return all(prefixes.may_have(stream, bloom, names, *probe) for probe in probes.items())
        return True

    return list(compress(searched, state.store.each(may_have, searched)))


def _starting(text: str) -> str:
    """A prefix match written as a range, with which DuckDB skips row groups fastest."""
    if not text or not text[-1] < "\ud7ff":  # the next character may not exist
        return f"starts_with(key, {literal(text)})"
    return f"key >= {literal(text)} and key < {literal(text[:-1] + chr(ord(text[-1]) + 1))}"


def _key(key: tuple[str, ...]) -> str:
    return f"({', '.join(map(literal, key))})"


def _select(state: State, searched: list[_Searched], order: str, matches: str) -> str:
    rows = state.read([getattr(each.files, order) for each in searched], schema.NAMES, numbered=True)
    name = f"coalesce(name, {'key' if order == 'names' else 'reversed(key)'})"
    cases = " ".join(
        f"when {number} then {each.is_current}"
        for number, each in enumerate(searched, 1)
        if each.is_current != "not (false)"
    )
    return (
        f"select {sql.by_file([each.source.id for each in searched])} as source, parent, name "
        f"from (select file, parent, {name} as name from {rows} where {matches})"
    ) + (f" where case file {cases} else true end" if cases else "")


def _by_blocks(state: State, searched: list[_Searched], pieces: list[str]) -> dict[str, list[_Searched]]:
    """The indexes, grouped by the SQL list of their blocks that contain every trigram of the pieces."""
    wanted = {trigram for piece in pieces for trigram in trigrams.of_text(piece)}
    rows = state.read(
        filter(None, (each.files.trigrams for each in searched)), schema.TRIGRAMS, numbered=True
    )
    found = defaultdict[str, list[_Searched]](list)
    for file, bitmaps in state.fetch(
        f"select file, list(blocks) from {rows} where trigram in ({', '.join(map(str, wanted))}) "
        f"group by file having count(*) = {len(wanted)}"
    ):
        if bits := reduce(and_, (int.from_bytes(bitmap, "little") for bitmap in bitmaps)):
            blocks = (str(block) for block in range(bits.bit_length()) if bits >> block & 1)
            found[f"({', '.join(blocks)})"].append(searched[file - 1])
    return found
