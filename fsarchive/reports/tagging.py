"""Putting tags on paths, taking them off, and listing them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fsarchive import amounts, names, sql, times
from fsarchive.errors import NotFoundError, UsageError, option, system_errors
from fsarchive.output.result import Result
from fsarchive.query.places import Place
from fsarchive.reports.earlier_tags import under_earlier_names
from fsarchive.repository.catalog import Catalog, Tagging
from fsarchive.repository.owners import Owners
from fsarchive.repository.snapshot import Snapshot
from fsarchive.repository.store import Store
from fsarchive.tables import spans
from fsarchive.units import counted
from fsarchive.views import tag_log
from fsarchive.views.billed_tags import BilledTags
from fsarchive.views.directories import folder_totals
from fsarchive.views.state import State
from fsarchive.views.stays import stays

MAX_KEY, MAX_VALUE = 64, 1024
_ROUND = 3600 * times.SECOND


class Wanted(NamedTuple):
    place: Place
    key: str
    value: str | None  # None takes the tag off


@dataclass(repr=False)
class Retagged:
    changed: int  # tags
    paths: int
    replaced: int  # tags that count only from now, so that earlier bills stay
    unmatched: list[str] = field(default_factory=list)  # paths of an imported table
    links: list[str] = field(default_factory=list)  # among those paths, each with where it leads
    gone: list[str] = field(default_factory=list)  # tagged paths that no longer exist
    inheriting: list[str] = field(default_factory=list)  # paths that keep a tag, as it is not their own
    is_removal: bool = False

    def __repr__(self) -> str:
        verb = "Removed" if self.is_removal else "Changed"
        lines = [f"{verb} {counted(self.changed, 'tag')} on {counted(self.paths, 'path')}."]
        counts = ("removal counts", "removals count") if self.is_removal else ("tag counts", "tags count")
        if self.changed > self.replaced:
            lines.append(f"{counted(self.changed - self.replaced, *counts)} in earlier bills too.")
        if self.replaced:
            # Only a tag that is there can be removed.
            how = "add the tag again and then remove it" if self.is_removal else "add the tag again"
            lines.append(
                f"{counted(self.replaced, *counts)} from now on, so that earlier bills stay as they were. "
                f"To change those too, {how} with {option('since', 'always')}."
            )
        for title, paths in (
            ("Not in the archive, so not tagged", [_visible(path) for path in self.unmatched]),
            ("Links, whose tags go where they lead", self.links),
            ("Deleted or renamed, so tagged only for the past", self.gone),
            ("Still tagged, by a folder above", self.inheriting),
        ):
            if paths:
                lines.append(f"{title}: {counted(len(paths), 'path')}")
            lines += (f"  {names.printable(path)}" for path in paths)
        return "\n".join(lines)


def _visible(path: str) -> str:
    """So that a stray space can be seen."""
    return path if path.isprintable() and " " not in path else repr(path)


def listed(state: State, place: Place) -> Result:
    """The tags in a place, and those that it inherits."""
    state, path = state.on(place.host), sql.literal(place.path)
    related = f"(is_within(path, {path}) or is_within({path}, path))"
    if place.host:
        related += f" and host = {sql.literal(place.host)}"
    tagged = f"(select * exclude (valid_to) from {state.tag_history(state.at)} where valid_to is null and {related})"
    there = _existing(state, {path for (path,) in state.fetch(f"select path from {tagged}")})
    return Result.of(state, f"select *, (host, path) not in ({there}) as gone from {tagged} order by all")


def _existing(state: State, paths: set[str]) -> str:
    span = spans.among(paths or {"/"})
    return f"select (host, path) from {state.entries(span)} union all select (host, path) from {folder_totals(state, span)}"


def _gone(state: State, asked: set[Place]) -> set[Place]:
    there = {place for (place,) in state.fetch(_existing(state, {place.path for place in asked}))}
    return {place for place in asked if (place.host, place.path) not in there}


def removals(state: State, places: list[Place], keys: Iterable[object]) -> tuple[list[Wanted], list[str]]:
    """Each key comes off the places that have it, and at least one must. Also those that go on inheriting it."""
    wanted, inheriting = list[Wanted](), list[str]()
    for key in (str(each).strip() for each in keys):
        holders = {
            place: found[0]
            for place in places
            if (found := state.tags.nearest(key, place.host or "", place.path))
        }
        owning = [place for place, holder in holders.items() if holder == place.path]
        if places and not owning:
            raise _untagged(places, key, holders)
        wanted += (Wanted(place, key, None) for place in owning)
        losing = {(place.host, place.path) for place in owning}
        inheriting += (
            f"{place} has {key} from {holder}"
            for place, holder in holders.items()
            if (place.host, holder) not in losing
        )
    return wanted, inheriting


def _untagged(places: list[Place], key: str, holders: dict[Place, str]) -> NotFoundError:
    first = next(iter(holders), places[0])
    inherited = f"; it has its value from {holders[first]}" if holders else ""
    others = f"none of the {len(places):,} paths has the tag: " if len(places) > 1 else ""
    return NotFoundError(
        f"{others}{first} has no tag '{key}' of its own{'; give the key alone' if '=' in key else inherited}"
    )


def apply(
    store: Store, state: State, wanted: Iterable[Wanted], now: int, since: int | None = None
) -> Retagged:
    """All of them in one commit, or none. Only the state's labels are looked at and changed."""
    from fsarchive.writing.writer import writing

    wanted, made = list(map(checked, wanted)), set[Tagging]()
    gone = _gone(state, {each.place for each in wanted})
    lives = stays(state, {(each.place.host or "", each.place.path) for each in wanted})
    moved = {place for place, life in lives.items() if len(life) > 1}

    def change(head: Snapshot) -> list[Catalog]:
        latest = replace(state, catalogs=tuple(head.catalog(catalog.id) for catalog in state.catalogs))
        added = _taggings(latest, wanted, gone, moved, now, since)
        made.clear()
        made.update(*added.values())
        for compartment, tagging in under_earlier_names(
            latest, added, lives, is_correction=since is not None
        ):
            added[compartment].append(tagging)
        return [head.catalog(compartment).with_tags(taggings) for compartment, taggings in added.items()]

    with system_errors(f"write to the archive {store.path}"), writing(store) as writer:
        writer.commit(change)
    paths = {(tagging.host, tagging.path) for tagging in made}
    past = sorted({str(each.place) for each in wanted if each.place in gone and each.value is not None})
    is_removal = bool(made) and all(each.value is None for each in wanted)
    replaced = sum(tagging.since == now for tagging in made)
    return Retagged(len(made), len(paths), replaced, gone=past, is_removal=is_removal)


def checked(wanted: Wanted) -> Wanted:
    """With a price or a quota as fsarchive writes it."""
    key, value = wanted.key, wanted.value or ""
    if not 0 < len(key) <= MAX_KEY or set(key) & set("=,") or names.printable(key) != key:
        raise UsageError(
            f"'{key[:MAX_KEY]}' cannot be a tag's key: that has 1 to {MAX_KEY} characters, and no '=', ',' or control characters"
        )
    if not (key + value).isascii() and names.decode(key + value).decode(errors="replace") != key + value:
        raise UsageError(f"the tag {key}={value} is not valid UTF-8")
    if len(value) > MAX_VALUE or "\0" in value:
        raise UsageError(f"the value of the tag {key} must have at most {MAX_VALUE:,} characters, and no NUL")
    if value and amounts.is_price(key):
        amounts.check_unit_of_price(key)
        return wanted._replace(value=f"{amounts.price(value):f}")
    if value and amounts.is_quota(key):
        return wanted._replace(value=amounts.quota(value))
    return wanted


def _taggings(
    state: State,
    wanted: list[Wanted],
    gone: set[Place],
    moved: set[tuple[str, str]],
    now: int,
    since: int | None,
) -> dict[str, list[Tagging]]:
    """Those that change something, by the compartment that is to keep them."""
    made_at, log = now, list[Tagging]()
    kept_in = defaultdict[tuple[str, str, str], list[str]](list)
    for catalog in state.catalogs:
        for tagging in tag_log.read(state.store, catalog):
            tag = tagging.host, tagging.path, tagging.key.lower()
            made_at = max(made_at, tagging.made_at + 1)
            kept_in[tag].append(catalog.id)
            log.append(tagging)
    billed = BilledTags(log)
    owners, spellings, added = Owners(state.catalogs), dict[str, str](), defaultdict[str, list[Tagging]](list)
    for place, key, value in wanted:
        host, path, key = (
            place.host or "",
            place.path,
            spellings.setdefault(key.lower(), state.tags.spelt(key)),
        )
        found, tag = state.tags.nearest(key, host, path), (host, path, key.lower())
        own = found[1] if found and found[0] == path else None
        reaches_back = since is None or (own and own.since <= since and (host, path) not in moved)
        if value == (own and own.value) and reaches_back:
            continue
        # A path that is gone may be the earlier name of a labelled folder.
        holders = owners.of_or_beneath(host, path, times.EARLIEST if place in gone else None)
        # A tag may be on a bill once it has held during a scan, or for an hour.
        settled = max([now - _ROUND, *(source.scanned_at for _, source in holders)])
        tagging = Tagging(host, path, key, value, made_at, times.EARLIEST if since is None else since)
        if since is None and billed.would_change(tagging, settled):
            tagging = tagging._replace(since=now)
        homes = [catalog.id for catalog, _ in holders] if value is not None else kept_in[tag]
        for compartment in set(homes):
            added[compartment].append(tagging)
    return added
