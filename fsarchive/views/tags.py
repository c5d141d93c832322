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


@lru_cache(4)  # the browser asks for the same ones at each request
def periods_in(store: FileStore, history: str, hosts: tuple[str, ...]) -> Periods:
    """From SQL for the rows of `tag_history`."""
    times = f"coalesce(epoch_us(valid_from), {EARLIEST}), coalesce(epoch_us(valid_to), {FOREVER})"
    query = f"select key, host, path, {times}, value from {history} where host in ({sql.literals(hosts)})"
    found: dict[str, dict[tuple[str, str], list[Period]]] = {}
    with store.database.cursor() as cursor:
        for key, host, path, *period in cursor.execute(f"{query} order by all").fetchall():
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
            if held := _at(periods, at):
                found[host][path] = held.value
        return dict(found)

    def own(self, host: str, path: str, at: int | None = None) -> dict[str, str]:
        """The tags on a path itself."""
        held = {key: _at(places.get((host, path), ()), at) for key, places in self.periods.items()}
        return {key: period.value for key, period in held.items() if period}

    def nearest(self, key: str, host: str, path: str, at: int | None = None) -> tuple[str, Period] | None:
        """The tag that gives a path its value, with the path that it is on."""
        tagged = self.periods.get(self.spelt(key), {})
        for above in (path, *reversed(names.ancestors(path))):
            if held := _at(tagged.get((host, above), ()), at):
                return above, held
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
        folders = self.folders(keys)
        columns = {"host": "VARCHAR", "_folder": "VARCHAR", "since": "BIGINT", "until": "BIGINT"}
        columns |= {f"tag{number}": "VARCHAR" for number in range(len(keys))}
        periods = (
            dict(zip(columns, (host, folder, since, until, *values), strict=True))
            for host, paths in folders.items()
            for folder in paths
            for since, until, values in self.timeline(keys, host, folder)
        )
        themselves = {host: {folder: folder for folder in paths} for host, paths in folders.items()}
        return (
            f"(select * exclude (_folder) replace (coalesce(since, {EARLIEST}) as since, coalesce(until, {FOREVER}) as until) "
            f"from {_with_nearest(rows, path, themselves, '_folder')} left join {sql.rows(columns, periods)} using (host, _folder))"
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

    def timeline(
        self, keys: Sequence[str], host: str, path: str
    ) -> Iterator[tuple[int, int, list[str | None]]]:
        """A path's values for the keys, period by period through all time."""
        places = [(host, above) for above in (path, *names.ancestors(path))]
        periods = (
            period
            for key in keys
            for place in places
            for period in self.periods.get(self.spelt(key), {}).get(place, ())
        )
        for since, until in pairwise(
            sorted({EARLIEST, FOREVER, *(time for period in periods for time in period[:2])})
        ):
            found = (self.nearest(key, host, path, since) for key in keys)
            yield since, until, [each[1].value if each else None for each in found]


def _with_nearest(rows: str, path: str, values: Mapping[str, Mapping[str, str | None]], column: str) -> str:
    """The rows, with the value of the nearest folder at or above each as a further column. Their order is lost."""
    steps = list[dict[str, str | None]]()
    for host, its in values.items():
        last = None
        for start, folder in sorted(borders("/", its).items()):
            value = its[folder] if folder else None
            if value != last:
                steps.append({"_host": host, "_start": start, column: value})
            last = value
    table = sql.rows(dict.fromkeys(("_host", "_start", column), "VARCHAR"), steps)
    return (
        f"(select * exclude (_host, _start) from {rows} "
        f"asof left join {table} on host = _host and prefix_of({path}) >= _start)"
    )


def value_sql(
    values: Mapping[str, Mapping[str, sql.Value]],
    path: str = "path_of(parent, name)",
    default: sql.Value = None,
) -> str:
    """SQL for the value of a row with a `host`: a binary search among the ranges of paths that share one."""

    def search(steps: list[tuple[str, str]]) -> str:
        if len(steps) == 1:
            return steps[0][1]
        half = len(steps) // 2
        return f"if(prefix_of({path}) < {sql.literal(steps[half][0])}, {search(steps[:half])}, {search(steps[half:])})"

    cases = []
    for host, tagged in values.items():
        steps = [("", sql.literal(default))]
        for start, folder in sorted(borders("/", tagged).items()):
            if (value := sql.literal(tagged[folder] if folder else default)) != steps[-1][1]:
                steps.append((start, value))
        cases.append(f"when {sql.literal(host)} then {search(steps)}")
    otherwise = sql.literal(default)
    return f"case host {' '.join(cases)} else {otherwise} end" if cases else otherwise


def borders(top: str, folders: Iterable[str]) -> dict[str, str | None]:
    """Sorted boundaries, each with the nearest folder for the paths from there on.

    It is for paths in `top` with a closing slash: in that order, a folder runs from `folder/` to `folder0`.
    """
    known = set(folders)
    inner = [path for path in known if path != top and names.within(path, top)]
    starts = (
        {"": top}
        | {path + "0": names.split(path)[0] for path in inner}
        | {path + "/": path for path in inner}
    )
    return {
        start: next((above for above in (path, *reversed(names.ancestors(path))) if above in known), None)
        for start, path in starts.items()
    }


def _at(periods: Iterable[Period], at: int | None) -> Period | None:
    time = LATEST if at is None else at
    return next((period for period in periods if period.since <= time < period.until), None)
