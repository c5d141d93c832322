"""Which of the secured columns one reader may see."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from fsarchive import schema
from fsarchive.repository import groups
from fsarchive.repository.groups import Groups
from fsarchive.sql import literal

TYPES = schema.ENTRIES | schema.TOTALS


@dataclass(frozen=True)
class ColumnAccess:
    groups: Groups = field(default_factory=dict)  # all of the archive's
    withheld: Mapping[str, str] = field(default_factory=dict)  # each with SQL that fails a query that uses it
    nulled: Set[str] = frozenset()  # those withheld columns that read as null instead

    @property
    def secured(self) -> set[str]:
        """Whether this reader may see them or not."""
        return {column for group in self.groups.values() for column in group.columns}

    @property
    def dropped(self) -> set[str]:
        return groups.dropped_columns(self.groups)

    @property
    def stand_ins(self) -> dict[str, str]:
        """The SQL that takes the place of each withheld column."""
        return {**self.withheld, **{column: f"null::{TYPES[column]}" for column in self.nulled}}

    def without_withheld(self, query: str) -> str:
        computed = [name for name, stored in groups.DERIVED.items() if stored in self.withheld]
        hidden = [*self.withheld, *computed]
        return f"select columns(lambda c: c not in {literal(hidden)}) from ({query})" if hidden else query
