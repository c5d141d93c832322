"""What labels and secured columns leave of a commit, for a reader with some auths."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from fsarchive import labels
from fsarchive.errors import DamageWarning
from fsarchive.repository import groups
from fsarchive.repository.catalog import Catalog
from fsarchive.repository.snapshot import Snapshot
from fsarchive.views.column_access import TYPES, ColumnAccess
from fsarchive.views.patterns import without_patterns_for
from fsarchive.views.state import State


def seen_with(snapshot: Snapshot, auths: labels.Auths, *, guest: bool = False) -> State:
    """A guest reads through someone else's process, so Unix groups cannot protect secured columns.

    The guest needs the auth `columns:NAME` instead, and is not told of what is hidden.
    """
    catalogs, damage = snapshot.readable_catalogs()
    allowed = [catalog for catalog in catalogs if labels.allows(catalog.label, auths)]
    others = (source for c in catalogs if not labels.allows(c.label, auths) for source in c.sources)
    hidden = (*others, *snapshot.left_out)
    if auths and not guest:
        for error in damage:
            warnings.warn(f"a label is left out, as {error}", DamageWarning, stacklevel=1)
    for key, error in snapshot.lost_sources.items():
        if any(key.startswith(f"{catalog.id}/") for catalog in allowed):
            warnings.warn(f"a source is left out, as {error}", DamageWarning, stacklevel=1)
    closed = {
        name: group
        for name, group in snapshot.manifest.groups.items()
        if (guest and f"columns:{name}" not in auths) or not _may_read(snapshot, allowed, name)
    }
    return State(
        snapshot.store,
        tuple(without_patterns_for(catalog, hidden) for catalog in allowed),
        columns=ColumnAccess(snapshot.manifest.groups, groups.refusals(closed, TYPES, for_guest=guest)),
        hidden=() if guest else hidden,
        has_damaged_label=bool(damage or snapshot.lost_sources),
    )


def for_bucket(state: State) -> State:
    """The state to export to a bucket. It lacks the secured columns, which a bucket cannot protect."""
    withheld = groups.refusals(state.columns.groups, TYPES, ", and so cannot go to a bucket")
    return replace(state, columns=replace(state.columns, withheld=withheld))


def _may_read(snapshot: Snapshot, catalogs: Sequence[Catalog], group: str) -> bool:
    tables = (source.entries for catalog in catalogs for source in catalog.sources)
    parts = (part for table in tables for part in table.current[:1] or table.history[:1])
    return all(
        snapshot.store.may_read(file) for part in parts for file in part.secured if file.group == group
    )
