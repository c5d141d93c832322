"""Archives of format 2, in which a source's document lists its refreshes and its tags.

They are read as they are. The first commit writes the tags to their compartment's log.
"""

from dataclasses import dataclass, field, fields

from fsarchive.repository.catalog import Catalog, Json, Source, Tagging
from fsarchive.repository.slices import Stored
from fsarchive.repository.snapshot import Snapshot


@dataclass(frozen=True)
class _Tagging:
    path: str
    key: str
    value: str | None
    at: int
    since: int
    by_scan: bool = False


@dataclass(frozen=True)
class _Source(Source):
    tags: tuple[_Tagging, ...] = ()
    checked: dict[str, int] = field(default_factory=dict)


class Format2Snapshot(Snapshot):
    def _load(self, compartment: str) -> Catalog:
        catalog = super()._load(compartment)
        keys = (f"{compartment}/{source.id}" for source in catalog.sources)
        stored = (self.store.document(key, self.index[key], _Source) for key in keys)
        return catalog.with_tags(
            Tagging(source.host, t.path, t.key, t.value, t.at, t.since, t.by_scan)
            for source in stored
            for t in source.tags
        )

    def _stored(self, key: str, name: str) -> Stored:
        stored = self.store.document(key, name, _Source)
        kept = {each.name: getattr(stored, each.name) for each in fields(Source)}
        return Stored(Source(**kept | scan_times(stored.root, stored.checked)), {})


def scan_times(root: str, checked: dict[str, int]) -> Json:
    """The run log has the rest of what `checked` says."""
    return {"scanned_at": max(checked.values(), default=0), "fully_scanned_at": checked.get(root, 0)}
