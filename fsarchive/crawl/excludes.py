"""Exclude patterns, as in `.gitignore`. pathspec translates them, and Arrow matches whole columns."""

from collections.abc import Sequence

import pathspec
import pyarrow as pa
import pyarrow.compute as pc

from fsarchive.errors import UsageError


class Excludes:
    def __init__(self, patterns: Sequence[str], base: str) -> None:
        self._base = base.rstrip("/")
        try:
            parsed = pathspec.GitIgnoreSpec.from_lines(patterns).patterns
            self._rules = [(_exact(p.regex.pattern), bool(p.include)) for p in parsed if p.regex]
            self.matches_folder(f"{self._base}/a")
        except ValueError as error:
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

    def _excluded(self, paths: pa.Array) -> pa.Array:
        """A folder's path ends in a slash. The last pattern that matches decides."""
        relative = pc.utf8_slice_codeunits(paths, len(self._base) + 1)
        excluded = pa.repeat(False, len(paths))
        for expression, excludes in self._rules:
            excluded = pc.if_else(pc.match_substring_regex(relative, expression), excludes, excluded)
        return excluded


def _exact(expression: str) -> str:
    """pathspec also matches what lies in a matching folder. A crawl, like git, asks about each path itself."""
    exact = expression.replace("(?P<ps_d>/)", "/$")
    return "(?s)" + exact + "." * exact.endswith("/")
