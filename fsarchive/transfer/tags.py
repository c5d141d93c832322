"""Tags in a merge or an export. A log of taggings only grows, so merging two logs takes their union."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fsarchive import names
from fsarchive.repository.catalog import Catalog, Source, Tagging
from fsarchive.views.state import State


def merged(catalogs: Iterable[Catalog], theirs: Iterable[Source]) -> list[Catalog]:
    """Each of their taggings goes to our source that holds its path, which may have been split off and labelled."""
    catalogs, added = list(catalogs), defaultdict[str, set[Tagging]](set)
    mine = [source for catalog in catalogs for source in catalog.sources]
    known = {(source.host, tagging) for source in mine if source.is_past for tagging in source.tags}
    by_root = defaultdict[tuple[str, str], list[Source]](list)
    for source in sorted(mine, key=lambda s: (not s.is_past, s.scanned_at)):
        by_root[source.host, source.root].append(source)
    marks = [mark for catalog in catalogs for mark in catalog.forgotten]
    for source, tagging in ((s, t) for s in theirs for t in s.tags if (s.host, t) not in known):
        upwards = (tagging.path, *reversed(names.ancestors(tagging.path)))
        if not any(
            tagging.at <= mark.at and mark.covers_tags(source.host, path)
            for mark in marks
            for path in upwards
        ):
            inside = (path for path in upwards if names.within(path, source.root) and path != source.root)
            holders = (
                s
                for path in inside
                for s in by_root[source.host, path]
                if not s.is_past or tagging.at <= s.scanned_at
            )
            added[next(holders, source).id].add(tagging)
    return [c.with_sources(*(s.with_tags(added[s.id]) for s in c.sources if added[s.id])) for c in catalogs]


def for_export(state: State, catalog: Catalog, source: Source, root: str) -> tuple[Tagging, ...]:
    """The taggings in a source's folder, and those that it inherits from sources that are visible to everyone
    who sees it.
    """
    others = (
        s
        for c in state.catalogs
        if c.label in ("", catalog.label)
        for s in c.sources
        if s.host == source.host
    )
    above = (tagging for other in others for tagging in other.tags if names.within(root, tagging.path))
    own = tuple(tagging for tagging in source.tags if names.within(tagging.path, root))
    return replace(source, tags=own).with_tags(above).tags
