"""Editing the logs of taggings, so that a tag is as hidden and as forgotten as its path."""

from dataclasses import replace

from fsarchive import names, times
from fsarchive.repository.catalog import Catalog, Forgotten, Tagging
from fsarchive.repository.file_store import FileStore
from fsarchive.repository.owners import Owners
from fsarchive.views import tag_log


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


def without_path(store: FileStore, catalog: Catalog, host: str, path: str) -> Catalog:
    log = tag_log.read(store, catalog)
    kept = [tagging for tagging in log if tagging.host != host or not names.within(tagging.path, path)]
    return catalog if kept == log else catalog.with_only_tags(kept)


def without_stay(store: FileStore, catalog: Catalog, host: str, path: str, since: int, until: int) -> Catalog:
    """Without the taggings that a folder got under an earlier name. Other folders of that name keep theirs.

    A mark keeps a merge from bringing them back.
    """
    if not Owners([catalog]).of(host, path, times.EARLIEST):
        return catalog
    log = tag_log.read(store, catalog)
    there = [tagging for tagging in log if tagging.host == host and names.within(tagging.path, path)]
    departures = {tagging for tagging in there if tagging.by_scan and tagging.value is None}
    own = {tagging for tagging in departures if tagging.since == until}
    ends = {(tagging.path, tagging.key.lower()): tagging.made_at for tagging in own}
    gone = own | {
        tagging
        for tagging in set(there) - departures
        if since <= tagging.made_at <= ends.get((tagging.path, tagging.key.lower()), until)
    }
    mark = Forgotten.of_tags(host, path, max([until, *ends.values()]))
    catalog = replace(catalog, forgotten=(*catalog.forgotten, mark))
    return catalog.with_only_tags(tagging for tagging in log if tagging not in gone) if gone else catalog
