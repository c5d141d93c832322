"""Exclude patterns can reveal paths, so they must be removed when those paths are hidden or forgotten."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from fsarchive import names
from fsarchive.repository.catalog import Catalog, Source

HIDDEN = "(not shown)"  # replaces hidden patterns, to show that something may have been left out


def without_patterns_for(catalog: Catalog, hidden: Sequence[Source]) -> Catalog:
    """Without the patterns that go through a folder with the name of a hidden source's root."""
    if not hidden:
        return catalog
    roots = defaultdict[str, set[str]](set)
    for source in hidden:
        roots[source.host].add(names.split(source.root)[1])

    def names_one(host: str, pattern: str) -> bool:
        steps = (step for step in pattern.lstrip("!").strip("/").split("/")[:-1] if step.strip("*"))
        return any(step in roots[host] or fnmatch.filter(roots[host], step) for step in steps)

    def cleaned(source: Source) -> Source:
        return with_patterns(source, lambda pattern: not names_one(source.host, pattern))

    conf = (
        row for row in catalog.conf if row["key"] != "exclude" or not names_one(row["host"], row["value"])
    )
    return replace(catalog, sources=tuple(map(cleaned, catalog.sources)), conf=tuple(conf))


def without_patterns_in(source: Source, folders: Iterable[str]) -> Source:
    """Without its own patterns that can match only in these folders, which it no longer scans."""
    base, inside = (
        source.settings.exclude_base or source.root,
        (f for f in folders if names.within(f, source.root) and f != source.root),
    )
    prefixes = tuple(f"{names.relative(folder, base)}/" for folder in inside)
    patterns = source.settings.exclude
    kept = tuple(p for p in patterns if not p.lstrip("!").strip("/").startswith(prefixes))
    return source if kept == patterns else replace(source, settings=replace(source.settings, exclude=kept))


def for_partial_copy(source: Source, root: str) -> Source:
    """Keep only the patterns that reveal no path outside a folder: those for a file ending, and those
    anchored in the folder.
    """
    base = source.settings.exclude_base or source.root
    inside = f"{names.relative(root, base)}/" if root != base else "\0"
    return with_patterns(
        source, lambda p: bool(re.fullmatch(r"\*\.\w+", p)) or p.lstrip("!/").startswith(inside)
    )


def with_patterns(source: Source, keep: Callable[[str], bool]) -> Source:
    def kept(patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(pattern if keep(pattern) else HIDDEN for pattern in patterns))

    settings = source.settings
    if not (settings.exclude or settings.host_exclude):
        return source
    return replace(
        source,
        settings=replace(settings, exclude=kept(settings.exclude), host_exclude=kept(settings.host_exclude)),
    )
