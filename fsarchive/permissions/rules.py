"""The folders of one source that keep a user out."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from math import inf
from typing import Literal, TypeVar

from fsarchive import names
from fsarchive.permissions.conditions import ALWAYS, Rule, left_by, periods_of
from fsarchive.storage.files import File
from fsarchive.tables.spans import Span
from fsarchive.times import EARLIEST

T = TypeVar("T")
# A passage is a folder such as /projects: it cannot be listed, and only its owner puts things in it.
Verdict = Literal["open", "passage", "unlistable", "closed"]  # ever stricter
Claim = Literal["own", "group", "none"]  # on a child of a folder that cannot be listed
Timeline = Sequence[tuple[int, T]]  # each value holds from its time; the first also holds before that


class Rules:
    """A folder's latest permissions are `lasting`: they apply to all its past too.

    Its `earlier` permissions apply as well, each to its own period.
    """

    def __init__(
        self, verdicts: Mapping[str, Timeline[Verdict]], claims: Mapping[str, Mapping[str, Timeline[Claim]]]
    ) -> None:
        """Both are by folder, and tell only of paths that exist now."""
        self._lasting: dict[str, Rule] = {}
        self._by_folder, self.earlier = defaultdict[str, list[Rule]](list), list[Rule]()
        for folder in filter(self.shows, sorted(verdicts)):
            children = claims.get(folder, {})
            if last := _rule_at(folder, verdicts[folder], children, ALWAYS):
                self._lasting[folder] = last
                children = {name: children[name] for name in last.shown or ()}
            if last and not last.shown:
                continue
            changes = {time for line in (verdicts[folder], *children.values()) for time in _changes(line)}
            rule_at = partial(_rule_at, folder, verdicts[folder], children)
            then = filter(None, map(rule_at, pairwise([EARLIEST, *sorted(changes)])))
            self.earlier += (rule for rule in then if rule._replace(period=ALWAYS) != last)
        self.lasting = list(self._lasting.values())
        self.all = [*self.lasting, *self.earlier]
        for rule in self.all:
            self._by_folder[rule.folder].append(rule)
        self._condition = lru_cache(256)(lambda *span: left_by(bearing_on(self.lasting, *span)))
        self._periods = lru_cache(256)(lambda *span: periods_of(bearing_on(self.earlier, *span)))

    def shows(self, path: str) -> bool:
        """Whether the latest permissions let the user see a path."""
        steps = pairwise([*names.ancestors(path), path])
        return all(
            names.split(step)[1] in (self._lasting[above].shown or ())
            for above, step in steps
            if above in self._lasting
        )

    def showed(self, path: str, moment: int) -> bool:
        """Whether the user may see a path as it was at a moment."""
        return all(
            names.split(step)[1] in (rule.shown or ())
            for above, step in pairwise([*names.ancestors(path), path])
            for rule in self._by_folder.get(above, ())
            if rule.period[0] <= moment < rule.period[1]
        )

    def at_and_above(self, folder: str) -> tuple[Rule, ...]:
        """The rules that decide which of a folder's children are shown."""
        return tuple(
            rule for each in (*names.ancestors(folder), folder) for rule in self._by_folder.get(each, ())
        )

    def hides_all_of(self, file: File) -> bool:
        """Whether a whole range of keys is hidden.

        If its first and last parent are in one folder's subtree, so is everything between.
        """
        common = names.nearest(file.first[0], names.ancestors(file.last[0])) if file.first[0] else None
        return common is not None and common != file.first[0] and self._is_shut(common)

    def hides_some_of(self, folder: str) -> bool:
        return any(names.within(rule.folder, folder) for rule in self.all)

    def condition(self, span: Span) -> str:
        """SQL for the rows that the lasting rules leave."""
        return self._condition(span.top, span.levels)

    def periods(self, span: Span) -> str:
        """SQL for the periods in which the earlier rules hide a row."""
        return self._periods(span.top, span.levels)

    def _is_shut(self, folder: str) -> bool:
        return not self.shows(folder) or (folder in self._lasting and not self._lasting[folder].shown)


def bearing_on(rules: Iterable[Rule], top: str, levels: int | None = None) -> list[Rule]:
    """The rules that may hide a path, or something up to some levels beneath it."""
    above, deepest = set(names.ancestors(top)), inf if levels is None else names.depth(top) + levels
    return [
        rule
        for rule in rules
        if rule.folder in above or (names.within(rule.folder, top) and names.depth(rule.folder) < deepest)
    ]


def _rule_at(
    folder: str, verdicts: Timeline[Verdict], claims: Mapping[str, Timeline[Claim]], period: tuple[int, int]
) -> Rule | None:
    """The rule for a period, from the record at the period's end."""
    verdict = _at(verdicts, end := period[1] - 1)
    if verdict == "open":
        return None
    if verdict == "closed":
        return Rule(folder, None, period)
    enough = ("own", "group") if verdict == "passage" else ("own",)
    return Rule(folder, frozenset(name for name, line in claims.items() if _at(line, end) in enough), period)


def _at(timeline: Timeline[T], time: int) -> T:
    return timeline[max(0, bisect_right(timeline, time, key=lambda each: each[0]) - 1)][1]


def _changes(timeline: Timeline[T]) -> Iterable[int]:
    return (time for (_, before), (time, after) in pairwise(timeline) if before != after)
