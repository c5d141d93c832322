"""A catalog's record of a table that the archive declares itself."""

from dataclasses import dataclass

from fsarchive.storage.files import Files


@dataclass(frozen=True)
class DeclaredTable:
    """One version of a table: rows keyed by content. No release needs to know their columns to carry them along."""

    name: str
    version: str  # names the way in which the rows were computed
    files: Files = ()
    columns: tuple[str, ...] = ()  # the fields of `value`
    common: tuple[str, ...] = ()  # those that every value gave, if only as null
    is_fixed: bool = False  # the columns are known to come from no file
    computed_at: int = 0  # when this version was last used
    inside: bool = False  # it was also run on members of containers, whose digests are then keys too

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.version

    @property
    def age_order(self) -> tuple[int, str]:
        """Of several versions, the last in this order counts."""
        return self.computed_at, self.version
