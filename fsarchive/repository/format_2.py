"""Archives of format 2, in which a source's document lists its refreshes.

They are read as they are.
"""

from dataclasses import dataclass, field, fields

from fsarchive.repository.catalog import Json, Source
from fsarchive.repository.snapshot import Snapshot


@dataclass(frozen=True)
class _Source(Source):
    checked: dict[str, int] = field(default_factory=dict)


class Format2Snapshot(Snapshot):
    def _source(self, key: str, name: str) -> Source:
        stored = self.store.document(key, name, _Source)
        kept = {each.name: getattr(stored, each.name) for each in fields(Source)}
        return Source(**kept | scan_times(stored.root, stored.checked))


def scan_times(root: str, checked: dict[str, int]) -> Json:
    """The run log has the rest of what `checked` says."""
    return {"scanned_at": max(checked.values(), default=0), "fully_scanned_at": checked.get(root, 0)}
