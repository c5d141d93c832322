"""Editing the logs of taggings, so that a tag is as hidden and as forgotten as its path."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fsarchive import names, times
from fsarchive.repository.catalog import Catalog, Forgotten, Tagging
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.owners import Owners
from fsarchive.views import tag_log
from fsarchive.views.stays import Stay


def relabelled(store: FileStore, old: Catalog, new: Catalog, host: str, root: str) -> tuple[Catalog, Catalog]:
    """Hand over the tags of a folder whose source has left `old` for `new`, or is about to be scanned into it.

    A tag on a folder above that no source holds is kept with each label that has a source beneath it.
    """
    owners, staying, leaving = Owners([old]), list[Tagging](), list[Tagging]()
    log = tag_log.read(store, old)
    for tagging in log:
        if tagging.host == host and names.within(tagging.path, root):
            owner = owners.of(host, tagging.path, times.EARLIEST)
            is_nested = owner and names.within(owner[1].root, root)
            (staying if is_nested else leaving).append(tagging)
        elif tagging.host == host and names.within(root, tagging.path) and not owners.of(host, tagging.path):
            leaving.append(tagging)
            if owners.of_or_beneath(host, tagging.path):
                staying.append(tagging)
        else:
            staying.append(tagging)
    return (old if staying == log else old.with_only_tags(staying)), new.with_tags(leaving)


def forgotten(store: FileStore, catalog: Catalog, host: str, top: str, stays: Sequence[Stay]) -> Catalog:
    """Without the taggings in a path, and those that things in it got under their earlier names.

    Whatever else has had such a name keeps its own. Marks keep a merge from bringing the others back.
    """
    log, inside = tag_log.read(store, catalog), defaultdict[str, list[Tagging]](list)
    for tagging in log:
        if tagging.host == host:
            for folder in (*names.ancestors(tagging.path), tagging.path):
                inside[folder].append(tagging)
    gone, marks, owners = set(inside[top]), [], Owners([catalog])
    for stay in stays:
        its = _made_during(stay, inside[stay.path])
        gone.update(its)
        if its or (stay.is_folder and owners.of(host, stay.path, times.EARLIEST)):
            until = max([min(stay.until, times.now()), *(tagging.made_at for tagging in its)])
            marks.append(Forgotten.of_tags(host, stay.path, until))
    catalog = replace(catalog, forgotten=(*catalog.forgotten, *marks))
    return catalog.with_only_tags(tagging for tagging in log if tagging not in gone) if gone else catalog


def _made_during(stay: Stay, log: list[Tagging]) -> list[Tagging]:
    """If a scan took a tag off as the stay ended, that tells where the next folder's taggings begin."""
    departures = {tagging for tagging in log if tagging.by_scan and tagging.value is None}
    own = [tagging for tagging in departures if stay.since < tagging.since <= stay.until]
    ends = {
        (tagging.path, tagging.key.lower()): tagging.made_at
        for tagging in sorted(own, key=lambda t: t.made_at)
    }
    return own + [
        tagging
        for tagging in set(log) - departures
        if stay.since <= tagging.made_at < ends.get((tagging.path, tagging.key.lower()), stay.until)
    ]
