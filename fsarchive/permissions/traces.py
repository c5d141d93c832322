"""Taking out of a source's document whatever could tell of hidden paths."""

from dataclasses import replace

from fsarchive import names
from fsarchive.permissions.rules import Rules
from fsarchive.repository.catalog import Source, Table
from fsarchive.storage.files import File
from fsarchive.views.checked import Checked


def without_traces(source: Source, rules: Rules, checked: Checked) -> Source:
    def needed(files: tuple[File, ...]) -> tuple[File, ...]:
        kept = (file for file in files if not rules.hides_all_of(file))
        # A first row goes into SQL as text, and the root's totals count what is hidden.
        return tuple(replace(file, first_row=None) for file in kept) if rules.all else tuple(kept)

    return replace(
        source.with_each_table(
            lambda _, table: Table(needed(table.current), needed(table.history), table.indexes)
        ),
        settings=replace(source.settings, exclude=(), host_exclude=(), exclude_base=None),
        mounts={path: volume for path, volume in source.mounts.items() if rules.shows(path)},
        backing={},
        above=tuple(folder for folder in source.above if not names.within(folder.path, source.root)),
        scanned_at=max(time for path, time in checked.times[source.id].items() if rules.shows(path)),
        head=None,  # it may be the scan of a hidden folder
    )
