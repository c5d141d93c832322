"""Taking out of a source's document whatever could tell of hidden paths."""

from dataclasses import replace

from fsarchive import names
from fsarchive.permissions.rules import Rules
from fsarchive.repository.catalog import Source, Table
from fsarchive.storage.files import File
from fsarchive.tables import spans
from fsarchive.times import LATEST
from fsarchive.views.state import State


def without_traces(source: Source, rules: Rules, everything: State) -> Source:
    def needed(files: tuple[File, ...]) -> tuple[File, ...]:
        kept = (file for file in files if not rules.hides_all_of(file))
        # A first row goes into SQL as text, and the root's totals count what is hidden.
        return tuple(replace(file, first_row=None) for file in kept) if rules.all else tuple(kept)

    # The rules judge only paths that still exist.
    mounts = set(source.mounts)
    if former := {path for limits in source.earlier_limits for path in limits.mounts} - mounts:
        rows = everything.only(source).entries(spans.among(former))
        mounts.update(path for (path,) in everything.fetch(f"select path from {rows}"))
    source = source.with_only_mounts(lambda path: path in mounts and rules.shows(path))
    return replace(
        source.with_each_table(
            lambda _, table: Table(needed(table.current), needed(table.history), table.indexes)
        ),
        settings=replace(source.settings, exclude=(), host_exclude=(), exclude_base=None),
        excludes_since=LATEST if source.excludes else source.excludes_since,
        backing={},
        above=tuple(folder for folder in source.above if not names.within(folder.path, source.root)),
        scanned_at=max(
            source.listed_at,
            *(time for path, time in everything.checked.times[source.id].items() if rules.shows(path)),
        ),
        head=None,  # it may be the scan of a hidden folder
    )
