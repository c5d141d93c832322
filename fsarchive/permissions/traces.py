"""Taking out of a source's document whatever could tell of hidden paths."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from fsarchive import names
from fsarchive.permissions.rules import Rules
from fsarchive.repository.catalog import Source, Table, Tagging
from fsarchive.storage.files import File
from fsarchive.views.checked import Checked
from fsarchive.views.tags import Tags

Sightings = Mapping[
    tuple[str, str], list[tuple[int, int]]
]  # by host and path, the periods in which it is shown


def without_traces(source: Source, rules: Rules, checked: Checked, gone_tagged: Sightings) -> Source:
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
        tags=_shown_tags(source, rules, gone_tagged),
        head=None,  # it may be the scan of a hidden folder
    )


def _shown_tags(source: Source, rules: Rules, gone: Sightings) -> tuple[Tagging, ...]:
    """A value shows if the user sees its path at the end of its period, or if the path is gone, at any time in it."""

    def is_shown(path: str, since: int, until: int) -> bool:
        if (source.host, path) in gone:
            return any(start < until and since < stop for start, stop in gone[source.host, path])
        return rules.showed(path, until - 1)

    values = defaultdict[tuple[str, str], set[str]](set)
    for key, places in Tags([source]).periods.items():
        for (_, path), periods in places.items():
            values[key, path] = {value for since, until, value in periods if is_shown(path, since, until)}
    return tuple(
        tagging if tagging.value in shown else replace(tagging, value=None)
        for tagging in source.tags
        if (shown := values[tagging.key, tagging.path])
    )
