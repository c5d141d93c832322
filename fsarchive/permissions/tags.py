"""The tags that a user sees."""

from collections import defaultdict
from dataclasses import replace

from fsarchive.permissions.folders import existing_paths
from fsarchive.permissions.rights import Rights
from fsarchive.repository.catalog import Catalog, Tagging
from fsarchive.repository.owners import Owners
from fsarchive.tables import spans
from fsarchive.times import EARLIEST
from fsarchive.views import tag_log
from fsarchive.views.state import State


def shown_taggings(rights: Rights, seen: State, catalog: Catalog) -> list[Tagging]:
    """A value shows if the user sees its path at the end of its period, or if the path is gone, at any time in it.

    `seen` is the user's view of `rights.everything`.
    """
    if not catalog.has_tags:
        return []
    everything, owners = rights.everything, Owners(rights.everything.catalogs)
    others = (other.with_only_tags(()) for other in everything.catalogs if other.id != catalog.id)
    periods = replace(everything, catalogs=(catalog, *others)).tags.periods
    recorded = {place for places in periods.values() for place in places if owners.of(*place, EARLIEST)}
    gone = recorded - existing_paths(everything, {path for _, path in recorded})
    sightings = _sightings(seen, gone)

    def is_shown(host: str, path: str, since: int, until: int) -> bool:
        if (host, path) in gone:
            return any(start < until and since < stop for start, stop in sightings[host, path])
        sources = ((source, rights.rules[source.id]) for _, source in owners.of_or_beneath(host, path))
        return any(rules.shows(source.root) and rules.showed(path, until - 1) for source, rules in sources)

    values = {
        (key.lower(), *place): {value for since, until, value in its if is_shown(*place, since, until)}
        for key, places in periods.items()
        for place, its in places.items()
    }
    return [
        tagging if tagging.value in shown else tagging._replace(value=None)
        for tagging in tag_log.read(everything.store, catalog)
        if (shown := values.get((tagging.key.lower(), tagging.host, tagging.path)))
    ]


def _sightings(seen: State, gone: set[tuple[str, str]]) -> dict[tuple[str, str], list[tuple[int, int]]]:
    """By host and path, the periods in which the user sees it."""
    found = defaultdict[tuple[str, str], list[tuple[int, int]]](list)
    if gone:
        versions = seen.versions(spans.among(path for _, path in gone))
        columns = "host, path, epoch_us(valid_from), epoch_us(valid_to)"
        for host, path, since, until in seen.fetch(
            f"select {columns} from {versions} where valid_to is not null"
        ):
            found[host, path].append((since, until))
    return found
