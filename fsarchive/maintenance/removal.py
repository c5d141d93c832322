"""What `prune` and `forget` have in common: showing what would go, and dropping bytes that nothing needs."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from fsarchive import names, schema, sql
from fsarchive.errors import ConfirmationError, option
from fsarchive.repository.catalog import Source
from fsarchive.repository.snapshot import Snapshot
from fsarchive.units import counted, format_size
from fsarchive.views.run_log import storing_sources
from fsarchive.views.unfiltered import unfiltered

_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Removal:
    scans: list[str]  # each in words
    versions: int
    bytes: int  # of stored contents, before compression and shared chunks
    last_copies: list[str]  # HOST:PATH of the versions whose last stored copy would go
    done: bool = False
    earlier_names: Sequence[str] = ()  # HOST:PATH of the earlier names, which go too
    possible_names: Sequence[str] = ()  # HOST:PATH of what stays, but may be one of the files or folders
    same_bytes: Sequence[str] = ()  # HOST:PATH of what stays, and has the same bytes as a file that goes
    is_uncounted: bool = False  # a damaged source goes, and its contents cannot be listed
    note: str = ""
    set_aside: int = 0  # files that repairs had set aside, and that go too
    earlier_tables: Sequence[str] = ()  # the derived tables whose earlier versions go
    unfinished: Sequence[str] = ()  # HOST:PATH of the unfinished runs whose stored bytes go

    def summary(self, *, in_full: bool = False) -> str:
        limit = None if in_full else _SHOWN

        def some(title: str, lines: Sequence[str]) -> list[str]:
            more = (
                [f"and {len(lines) - limit:,} more; {option('dry_run', True)} lists all"]
                if limit and len(lines) > limit
                else []
            )
            return (
                [title, *(f"  {names.printable(line)}" for line in (*lines[:limit], *more))] if lines else []
            )

        amounts = f"{counted(len(self.scans), 'scan')}, {counted(self.versions, 'version')}"
        headline = f"{'Removed' if self.done else 'Would remove'} {amounts} and {format_size(self.bytes)} of stored contents"
        if self.is_uncounted:
            headline = f"{headline.partition(',')[0]} of a damaged source, with all its versions and stored contents; their amount is unknown"
        if self.set_aside:
            headline += f", and up to {counted(self.set_aside, 'file')} that repairs set aside"
        earlier = set(self.earlier_names)
        staying = [
            f"{name} (its other versions)" if name in earlier else name for name in self.possible_names
        ]
        return "\n".join(
            [
                headline,
                *some("Scans:", self.scans),
                *some("The values of earlier functions of:", [f"derived.{n}" for n in self.earlier_tables]),
                *some("What unfinished runs had stored of:", self.unfinished),
                *some("The last stored copy of:", self.last_copies),
                *some("With these earlier names of its files and folders:", self.earlier_names),
                *some("These stay, and may be other names of its files and folders:", staying),
                *some("The same bytes remain in:", self.same_bytes),
                *filter(None, [self.note]),
            ]
        )

    def __repr__(self) -> str:
        return self.summary()

    def confirmed(self, yes: bool) -> "Removal":
        if not yes:
            raise ConfirmationError(
                f"this cannot be undone; to go on, add {option('yes', True)}", self.summary()
            )
        return replace(self, done=True)


def preview(
    head: Snapshot, scans: list[str], removed_condition: str, whole: Set[str] = frozenset()
) -> Removal:
    """`removed_condition` is SQL that is true of the versions that would go, named `v`. The sources that go `whole` may be damaged."""

    def counts(source: Source) -> bool:
        return source.id not in whole or all(map(head.store.is_intact, source.entries.files(indexes=False)))

    head.require_all_sources()
    versions, size, paths = 0, 0, list[str]()
    for catalog in head.catalogs():
        state = unfiltered(head.store, (catalog,)).narrowed(counts)
        pieces = head.store.read(head.store.contents(catalog).pieces, schema.PIECES)
        [(count, stored, last)] = state.fetch(
            sql.render(
                "maintenance/removal",
                versions=state.versions(),
                storing=sql.literal([s.id for s in storing_sources(state).sources]),
                is_removed=removed_condition,
                pieces=pieces,
            )
        )
        versions, size, paths = versions + count, size + stored, paths + (last or [])
    return Removal(
        scans, versions, size, sorted(paths), is_uncounted=not all(counts(s) for _, s in head.sources())
    )
