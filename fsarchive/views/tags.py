"""The values that tags have had, and how rows get them. For each key, the nearest tag above a path wins."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.repository.file_store import FileStore
from fsarchive.tables import spans
from fsarchive.times import EARLIEST, LATEST

Values = dict[str, dict[str, str]]  # of one key, by host and path
FOREVER = LATEST + 1
_PATH = "path_of(parent, name)"
_FEW_FOLDERS = 24  # each is tested on every row that is read


class Period(NamedTuple):
    since: int
    until: int
    value: str


Periods = Mapping[str, Mapping[tuple[str, str], list[Period]]]  # by key, and by host and path
Timeline = tuple[tuple[int, int, tuple[str | None, ...]], ...]  # through all time, with a value for each key


@lru_cache(4)  # the browser asks for the same ones at each request
def periods_in(store: FileStore, history: str) -> Periods:
    """From SQL for the rows of `tag_history`."""
    times = f"coalesce(epoch_us(valid_from), {EARLIEST}), coalesce(epoch_us(valid_to), {FOREVER})"
    query = f"select key, host, path, {times}, value from {history} order by all"
    found: dict[str, dict[tuple[str, str], list[Period]]] = {}
    with store.database.cursor() as cursor:
        for key, host, path, *period in cursor.execute(query).fetchall():
            found.setdefault(key, {}).setdefault((host, path), []).append(Period(*period))
    return found


class Tags:
    def __init__(self, load: Callable[[], Periods]) -> None:
        self._load = load

    @cached_property
    def periods(self) -> Periods:
        return self._load()

    def spelt(self, key: str) -> str:
        """Keys that differ only in case are the same key, since a spreadsheet's headers often vary in case."""
        return (
            key if key in self.periods else next((k for k in self.periods if k.lower() == key.lower()), key)
        )

    def unknown(self, keys: Iterable[str]) -> list[str]:
        """The keys that no path has ever had."""
        return [key for key in keys if self.spelt(key) not in self.periods]

    def values(self, key: str, at: int | None = None) -> Values:
        found = defaultdict[str, dict[str, str]](dict)
        for (host, path), periods in self.periods.get(self.spelt(key), {}).items():
            if current := _at(periods, at):
                found[host][path] = current.value
        return dict(found)

    def own(self, host: str, path: str, at: int | None = None) -> dict[str, str]:
        """The tags on a path itself."""
        current = {key: _at(places.get((host, path), ()), at) for key, places in self.periods.items()}
        return {key: period.value for key, period in current.items() if period}

    def nearest(self, key: str, host: str, path: str, at: int | None = None) -> tuple[str, Period] | None:
        """The tag that gives a path its value, with the path that it is on."""
        tagged = self.periods.get(self.spelt(key), {})
        for above in (path, *reversed(names.ancestors(path))):
            if current := _at(tagged.get((host, above), ()), at):
                return above, current
        return None

    def folders(self, keys: Iterable[str]) -> dict[str, set[str]]:
        """By host, the paths that ever had one of the keys."""
        found = defaultdict[str, set[str]](set)
        for host, path in (place for key in keys for place in self.periods.get(self.spelt(key), ())):
            found[host].add(path)
        return dict(found)

    def place(self, keys: Iterable[str]) -> str:
        """SQL for a row's path if that is tagged, and else its parent. Rows of one place have the same values."""
        paths = sorted({path for paths in self.folders(keys).values() for path in paths})
        return f"if(name <> '' and {_PATH} in (select unnest({sql.texts(paths)})), {_PATH}, parent)"

    def joined(
        self, rows: str, keys: Sequence[str], at: int | None, path: str = _PATH, prefix: str = "tag"
    ) -> str:
        """The rows with their values for the keys, as `tag0` and so on."""
        for number, key in enumerate(keys):
            rows = _with_nearest(rows, path, self.values(key, at), f"{prefix}{number}")
        return rows

    def joined_over_time(self, rows: str, keys: Sequence[str], path: str = _PATH) -> str:
        """Like `joined`, with a row for each period of its values, from `since` to `until` in microseconds."""
        if not keys:
            return f"(select *, {EARLIEST} as since, {FOREVER} as until from {rows})"
        # Most folders share their timeline with many others, so each timeline gets a number.
        numbers, numbered = dict[Timeline, str](), defaultdict[str, dict[str, str]](dict)
        for host, folders in self.folders(keys).items():
            for folder in folders:
                numbered[host][folder] = numbers.setdefault(
                    self._timeline(keys, host, folder), str(len(numbers))
                )
        columns = {"_timeline": "VARCHAR", "since": "BIGINT", "until": "BIGINT"}
        columns |= {f"tag{number}": "VARCHAR" for number in range(len(keys))}
        periods = (
            dict(zip(columns, (number, since, until, *values), strict=True))
            for timeline, number in numbers.items()
            for since, until, values in timeline
        )
        return (
            f"(select * exclude (_timeline) replace (coalesce(since, {EARLIEST}) as since, coalesce(until, {FOREVER}) as until) "
            f"from {_with_nearest(rows, path, numbered, '_timeline')} left join {sql.rows(columns, periods)} using (_timeline))"
        )

    def kept(
        self, rows: str, wanted: Mapping[str, Set[str | None]], at: int | None, path: str = _PATH
    ) -> str:
        """The rows that have one of the wanted values for each key. None stands for no value."""
        for key, values in wanted.items():
            # Marking the folders that differ from an untagged one leaves the fewest borders.
            keeps_untagged = None in values
            marks = {
                host: {
                    folder: "x" if (value in values) != keeps_untagged else None
                    for folder, value in its.items()
                }
                for host, its in self.values(key, at).items()
            }
            tops = names.topmost(folder for its in marks.values() for folder, mark in its.items() if mark)
            if path == _PATH and not keeps_untagged and len(tops) <= _FEW_FOLDERS:
                # So that other row groups are not read.
                inside = " or ".join(spans.subtree(top).condition for top in tops)
                rows = f"(from {rows} where {inside or 'false'})"
            marked = _with_nearest(rows, path, marks, "_mark")
            rows = f"(select * exclude (_mark) from {marked} where (_mark is null) = {keeps_untagged})"
        return rows

    def _timeline(self, keys: Sequence[str], host: str, path: str) -> Timeline:
        upwards = (path, *reversed(names.ancestors(path)))
        tagged = (self.periods.get(self.spelt(key), {}) for key in keys)
        # For each key, the nearest folder's periods come first.
        periods = [[period for above in upwards for period in its.get((host, above), ())] for its in tagged]
        times = {EARLIEST, FOREVER, *(time for its in periods for period in its for time in period[:2])}
        return tuple(
            (since, until, tuple(current.value if (current := _at(its, since)) else None for its in periods))
            for since, until in pairwise(sorted(times))
        )


def _with_nearest(rows: str, path: str, values: Mapping[str, Mapping[str, str | None]], column: str) -> str:
    """The rows, with the value of the nearest folder at or above each as a further column. Their order is lost."""
    steps = (
        {"_host": host, "_start": start, column: value}
        for host, its in values.items()
        for start, value in _borders(its)
    )
    table = sql.rows(dict.fromkeys(("_host", "_start", column), "VARCHAR"), steps)
    return (
        f"(select * exclude (_host, _start) from {rows} "
        f"asof left join {table} on host = _host and prefix_of({path}) >= _start)"
    )


def _borders(values: Mapping[str, str | None]) -> Iterator[tuple[str, str | None]]:
    """In order, each text at which the nearest folder's value changes, with the value from there on.

    It is for paths with a closing slash: in that order, a folder runs from `folder/` to `folder0`.
    """
    starts = [(folder.rstrip("/") + "/", folder) for folder in values]
    ends = [(folder + "0", "") for folder in values if folder != "/"]
    nested, last = list[str | None]([None]), None
    for border, folder in sorted(starts + ends):
        if folder:
            nested.append(values[folder])
        else:
            nested.pop()
        if nested[-1] != last:
            last = nested[-1]
            yield border, last


def _at(periods: Iterable[Period], at: int | None) -> Period | None:
    time = LATEST if at is None else at
    return next((period for period in periods if period.since <= time < period.until), None)
