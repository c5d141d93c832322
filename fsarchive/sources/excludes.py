"""Exclude patterns, as in `.gitignore`. pathspec translates them, and Arrow matches whole columns."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import sql
from fsarchive.errors import UsageError

# What git's character classes match, in RE2's syntax. None matches a slash.
_CLASSES = {
    name: f"[:{name}:]" for name in ("alnum", "alpha", "blank", "cntrl", "digit", "lower", "upper", "xdigit")
} | {"space": r"\t\n\r ", "punct": r"!-.:-@\[-`{-~", "graph": "!-.0-~", "print": " -.0-~"}
# pathspec does not know these classes. So each is replaced by a surrogate character, which no stored text
# has, and put back afterwards.
_STAND_INS = {name: chr(0xD800 + number) for number, name in enumerate(_CLASSES)}
_BRACKETS = re.compile(r"\\.|\[[!^]?\]?(?:\[:\w+:\]|[^]])*+\]", re.DOTALL)


class Excludes:
    def __init__(self, patterns: Sequence[str], base: str) -> None:
        import pathspec  # it takes 10 ms, and most scans exclude nothing

        self._base = base.rstrip("/")
        try:
            # By default it would take RE2 if that is installed, which refuses the surrogates.
            parsed = pathspec.GitIgnoreSpec.from_lines(
                map(_without_classes, patterns), backend="simple"
            ).patterns
            self._rules = [(_exact(p.regex.pattern), bool(p.include)) for p in parsed if p.regex]
            self.matches_folder(f"{self._base}/a")
        except (ValueError, re.error) as error:
            raise UsageError(f"bad exclude pattern: {error}") from error

    def matches_folder(self, path: str) -> bool:
        return bool(self._excluded(pa.array([f"{path}/"]))[0].as_py())

    def matching(self, entries: pa.Table) -> dict[int, str]:
        """The paths of the excluded rows, by row number."""
        if not len(entries):
            return {}
        paths = pc.binary_join_element_wise(pc.utf8_rtrim(entries["parent"], "/"), entries["name"], "/")
        marked = pc.binary_join_element_wise(paths, pc.if_else(pc.equal(entries["kind"], "dir"), "/", ""), "")
        rows = pc.indices_nonzero(self._excluded(marked.combine_chunks()))
        return dict(zip(rows.to_pylist(), paths.take(rows).to_pylist(), strict=True))

    def condition(self, path: str) -> str:
        """SQL for whether a path, which ends in a slash if it is a folder's, is itself excluded."""
        relative = f"{path}[{len(self._base) + 2}:]"
        cases = (
            f"when regexp_matches({relative}, {sql.literal(expression)}) then {excludes}"
            for expression, excludes in reversed(self._rules)
        )
        return f"case when not starts_with({path}, {sql.literal(self._base + '/')}) then false {' '.join(cases)} else false end"

    def _excluded(self, paths: pa.Array) -> pa.Array:
        """A folder's path ends in a slash. The last pattern that matches decides."""
        relative = pc.utf8_slice_codeunits(paths, len(self._base) + 1)
        excluded = pa.repeat(False, len(paths))
        for expression, excludes in self._rules:
            excluded = pc.if_else(pc.match_substring_regex(relative, expression), excludes, excluded)
        return excluded


def _without_classes(pattern: str) -> str:
    def stand_in(found: re.Match[str]) -> str:
        if found[1] not in _STAND_INS:
            raise ValueError(f"there is no class {found[0]}; choose from {', '.join(sorted(_CLASSES))}")
        return _STAND_INS[found[1]]

    return _BRACKETS.sub(lambda part: part[0][0] + re.sub(r"\[:(\w+):\]", stand_in, part[0][1:]), pattern)


def _exact(expression: str) -> str:
    """pathspec also matches what lies in a matching folder. A crawl, like git, asks about each path itself."""
    exact = expression.replace("(?P<ps_d>/)", "/$")
    exact = exact.translate({ord(_STAND_INS[name]): members for name, members in _CLASSES.items()})
    return f"(?s){exact}." if exact.endswith("/") else f"(?s){exact}"
