"""Each source's scans in order, by which two archives can tell who is ahead, or that they have forked."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from fsarchive import schema, sql
from fsarchive.times import EARLIEST
from fsarchive.views.state import State


class Link(NamedTuple):
    id: str
    time: int
    status: str  # ok or partial; pruned here; or absent, having been pruned before it was merged
    from_list: bool

    @property
    def is_retained(self) -> bool:
        return self.status in schema.RETAINED


Chain = list[Link]


def load(state: State, scans: str | None = None) -> dict[str, Chain]:
    query = (
        f"select source, id, epoch_us(scanned_at), status, from_list is true from {scans or state.run_log()}"
    )
    found = defaultdict[str, Chain](list)
    for source, *link in state.fetch(f"{query} where status in {sql.CHAINED} order by scanned_at"):
        found[source].append(Link(*link))
    return found


def gaps(chain: Chain) -> tuple[tuple[int, int], ...]:
    """The periods in which scans are missing: between two kept scans, or before the first."""
    found, since, missing = [], EARLIEST, False
    for link in chain:
        if link.is_retained and missing:
            found.append((since, link.time))
        since, missing = (link.time, False) if link.is_retained else (since, True)
    return tuple(found)


def thinned(chain: Chain) -> list[tuple[int, int]]:
    """The periods in which a scan held that is missing now: from its time to that of the next kept scan."""
    times = [link.time for link in chain]
    return [(times[bisect_right(times, since)], until) for since, until in gaps(chain)]


def have_forked(a: Chain, b: Chain) -> bool:
    return any(one[:2] != other[:2] for one, other in zip(a, b, strict=False))
