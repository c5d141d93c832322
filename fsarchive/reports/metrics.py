"""The archive as Prometheus metrics. The number of series is bounded, however many sources, owners and tags there are."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from fsarchive import names, sql
from fsarchive.errors import UsageError
from fsarchive.query import keys
from fsarchive.reports.report import Scope
from fsarchive.reports.usage import keys_of
from fsarchive.tables import spans
from fsarchive.views import volumes
from fsarchive.views.directories import totals_with_gaps
from fsarchive.views.state import State

MOST_SOURCES, MOST_VALUES, MOST_TAGS = 200, 100, 10
OTHERS = "(others)"
_STATUSES = ("ok", "partial", "failed", "interrupted")
_AMOUNTS = {"files": "Files", "size_bytes": "Apparent size", "allocated_bytes": "Space on disk"}
# No ages: in a file, one would stand still once nothing rewrites it.
_OF_FULL_SCAN = {
    "timestamp_seconds": "When a source was last scanned from its root.",
    "entries": "Entries that a source's last full scan found.",
    "added_entries": "Entries that a source's last full scan added.",
    "changed_entries": "Entries that a source's last full scan found changed.",
    "removed_entries": "Entries that a source's last full scan found removed.",
    "errors": "Paths that a source's last full scan could not read.",
}

Row = tuple[Any, ...]


def metrics(scope: Scope, tags: list[str]) -> str:
    if len(tags) > MOST_TAGS:
        raise UsageError(f"metrics are for at most {MOST_TAGS} tags")
    registry, state = CollectorRegistry(), scope.whole

    def add(prefix: str, labels: tuple[str, ...], helps: dict[str, str], rows: Iterable[Row]) -> None:
        gauges = [
            Gauge(f"fsarchive_{prefix}_{name}", text, labels, registry=registry)
            for name, text in helps.items()
        ]
        for row in rows:
            for gauge, value in zip(gauges, row[len(labels) :], strict=True):
                if value is not None:  # what is unknown has no series
                    gauge.labels(*(names.printable(label or "") for label in row[: len(labels)])).set(value)

    def amounts(of: str) -> dict[str, str]:
        return {name: f"{text} of {of}, at the last scan." for name, text in _AMOUNTS.items()}

    def used_by(key: str) -> list[Row]:
        """Counted as a source is, so that they add up to the sources."""
        rows = scope.sums.by(keys_of(keys.parse(key)), "files", "size", "allocated")
        query = f"from {rows} where files > 0 or allocated is not null order by size desc nulls last, 1"
        return _largest(state.fetch(query), 1, MOST_VALUES)

    roots = f"select host, path_of(parent, name), total_files, total_size, total_allocated from {state.totals(spans.ROOTS)}"
    add(
        "source",
        ("host", "root"),
        amounts("a source"),
        _largest(state.fetch(f"{roots} order by 4 desc nulls last, 1, 2"), 2, MOST_SOURCES),
    )
    whole = (
        f"select host, path_of(parent, name), total_errors = 0 from {totals_with_gaps(state, spans.ROOTS)}"
    )
    complete = {"complete": "0 if a source's totals lack something that its scans did not see."}
    add("source", ("host", "root"), complete, state.fetch(f"{whole} order by 3, 1, 2 limit {MOST_SOURCES}"))
    add(
        "owner",
        ("owner",),
        amounts("an owner"),
        used_by("owner") if not {"owner", "uid"} & state.columns.withheld.keys() else [],
    )
    add(
        "tag",
        ("key", "value"),
        amounts("a tag's value"),
        ((tag, *row) for tag in tags for row in used_by(f"tag:{tag}")),
    )
    space = {
        "capacity_bytes": "Size of a volume.",
        "used_bytes": "Used on a volume.",
        "free_bytes": "Free on a volume, for users.",
        "free_inodes": "Free inodes on a volume.",
        "read_only": "1 if a volume is mounted read-only.",
    }
    add("volume", ("host", "mount_point"), space, _volumes(state))
    last = _last_scans(state)
    worst = last[:MOST_SOURCES]
    add("last_scan", ("host", "root"), _OF_FULL_SCAN, ((h, r, *facts) for h, r, _, *facts in worst))
    outcomes = ((h, r, each, each == status) for h, r, status, *_ in worst for each in _STATUSES)
    add("last_scan", ("host", "root", "status"), {"status": "1 for how a source's last run ended."}, outcomes)
    counts = Counter(status for _, _, status, *_ in last)
    add(
        "sources",
        ("status",),
        {"by_status": "Sources by how their last run ended."},
        ((each, counts[each]) for each in _STATUSES),
    )
    return generate_latest(registry).decode()


def _largest(rows: list[Row], labels: int, most: int) -> list[Row]:
    """The first rows, and one for the sum of the rest."""
    rest = [sum(filter(None, column)) for column in zip(*(row[labels:] for row in rows[most:]), strict=True)]
    return [*rows[:most], (*[OTHERS] * labels, *rest)] if rest else rows


def _volumes(state: State) -> list[Row]:
    """Those with least room, of which the read-only ones come last."""
    latest = f"select distinct on (host, mount_point) * from {volumes.rows(state.scans(), volumes.mounts_of(state.sources))} order by scanned_at desc"
    columns = "host, mount_point, capacity, used, free_bytes, free_inodes, read_only"
    return state.fetch(
        f"select {columns} from ({latest}) order by read_only is true, free_bytes / capacity, 1, 2 limit {MOST_SOURCES}"
    )


def _last_scans(state: State) -> list[Row]:
    """Each host and root, with its status and the values of `_OF_FULL_SCAN`."""
    return state.fetch(sql.render("reports/last_scans", scans=state.run_log(), statuses=_STATUSES))
