"""Pairing another archive's sources with ours.

Ours are split where theirs were, and sources that have forked are refused.
"""

from dataclasses import replace

from fsarchive import names
from fsarchive.errors import ConflictError, DamagedError, option
from fsarchive.history.labelling import moved
from fsarchive.history.split import split
from fsarchive.repository.catalog import Catalog, Source
from fsarchive.repository.groups import dropped_columns
from fsarchive.tables import spans
from fsarchive.tables.parquet import Tables
from fsarchive.transfer.catch_up import Copies
from fsarchive.transfer.foreign import Foreign
from fsarchive.views import chains
from fsarchive.views.chains import Chain
from fsarchive.views.state import State
from fsarchive.views.unfiltered import unfiltered, unfiltered_source


class Alignment:
    """`catalogs`, by label, are ours with any splits made; `copies` pairs the sources, by id."""

    def __init__(self, tables: Tables, foreign: Foreign, *, take_labels: bool) -> None:
        self._take_labels, self.has_relabelled = take_labels, False
        self._dropped_there = dropped_columns(foreign.head.manifest.groups) - dropped_columns(
            tables.writer.groups
        )
        self.tables, self.foreign, self.store = tables, foreign, tables.writer.store
        self.head = self.store.head()
        self.forgotten: list[tuple[str, str]] = []  # hosts and paths that are left out
        labels = {catalog.label for catalog in (*self.head.catalogs(), *foreign.head.catalogs())}
        self.catalogs = {label: self.head.labelled(label) for label in labels}
        self.theirs = [(catalog, foreign.source(source)) for catalog, source in foreign.head.sources()]
        self.their_chains: dict[str, Chain] = {}
        for catalog in foreign.head.catalogs():
            self.their_chains |= chains.load(unfiltered(self.store, ()), foreign.logs(tables, catalog)[0])
        self.copies: dict[str, Copies] = {}
        self._align()

    @property
    def mine(self) -> list[tuple[Catalog, Source]]:
        return [(catalog, source) for catalog in self.catalogs.values() for source in catalog.sources]

    def _align(self) -> None:
        wanted = []
        for catalog, source in sorted(
            self.theirs, key=lambda pair: (pair[1].root, not pair[1].has_moved_away)
        ):
            chain = self.their_chains.get(source.id)
            if not chain or not chain[-1].is_retained:
                raise DamagedError(
                    f"the run log of {self.foreign.head.store.path} lacks the scans of {source.host}:{source.root}"
                )
            forgotten = self._forgotten(catalog, source, chain)
            self.forgotten += ((source.host, path) for path in forgotten)
            if not names.nearest(source.root, forgotten):
                self._make_room(source, chain)
                wanted.append((catalog, source, forgotten))
        my_chains = chains.load(unfiltered(self.store, tuple(self.catalogs.values())))
        for catalog, source, forgotten in wanted:
            empty = Source(source.id, source.host, source.root)
            home, mine = next(((c, s) for c, s in self.mine if s.id == source.id), (catalog, empty))
            copies = Copies(mine, source, my_chains[source.id], self.their_chains[source.id], forgotten)
            if (mine.host, mine.root) != (source.host, source.root) or chains.have_forked(
                copies.my_chain, copies.their_chain
            ):
                raise _conflict(source, "has been scanned in both archives since they last agreed")
            if home.label != catalog.label:
                if not self._take_labels:
                    problem = f"is labelled '{home.label}' here and '{catalog.label}' there"
                    raise _conflict(
                        source, problem, f"give it their label with {option('take_labels', True)}, or "
                    )
                self.catalogs[home.label], self.catalogs[catalog.label] = moved(
                    self.tables, home, mine, self.catalogs[catalog.label]
                )
                copies = replace(copies, mine=self.catalogs[catalog.label].source(mine.id) or mine)
                self.has_relabelled = True
            if copies.my_chain and copies.is_behind and (lost := self._dropped_there):
                problem = f"lacks {', '.join(sorted(lost))} there, which would be lost here"
                raise _conflict(source, problem, "drop those columns here too, or ")
            # If we have split a folder off and they have not, their older scans add nothing.
            if inner := self._claimed_by_us(catalog, source):
                if copies.is_behind:
                    raise _conflict(source, f"holds {inner.root} there, which is a source of its own here")
                continue
            self.copies[source.id] = copies

    def _make_room(self, source: Source, chain: Chain) -> None:
        past = {s.id for _, s in (*self.mine, *self.theirs) if s.has_moved_away}
        holding = [
            (c, s)
            for c, s in self.mine
            if s.host == source.host and names.within(source.root, s.root) and s.id not in past
        ]
        catalog, owner = max(holding, key=lambda pair: len(pair[1].root), default=(None, source))
        if not catalog or any(mine.id == source.id for _, mine in self.mine):
            return
        state = unfiltered(self.store, (catalog,)).only(owner)
        if source.has_moved_away and not state.as_of(source.owned_until).has_versions(source.root):
            return
        shares_past = chain[0].id in {link.id for link in chains.load(state)[owner.id]}
        if owner.root != source.root and shares_past:
            inner = Source(
                source.id, source.host, source.root, source.settings, is_earlier_name=source.is_earlier_name
            )
            self.catalogs[catalog.label] = split(self.tables, catalog, owner, inner)
        elif owner.root == source.root or state.has_versions(source.root):
            raise _conflict(source, "was scanned into each archive separately")

    def _claimed_by_us(self, catalog: Catalog, source: Source) -> Source | None:
        state, known = self.their_state(catalog, source), {other.id for _, other in self.theirs}
        inner = (
            s
            for _, s in self.mine
            if s.host == source.host and s.id not in known and names.within(s.root, source.root)
        )
        return next((s for s in inner if state.as_of(s.owned_until).has_versions(s.root)), None)

    def their_state(self, catalog: Catalog, source: Source) -> State:
        return unfiltered_source(self.foreign.head.store, catalog, source)

    def _forgotten(self, catalog: Catalog, source: Source, chain: Chain) -> list[str]:
        """We keep only hashes of forgotten paths, so hash the other archive's paths and compare."""
        found = []
        for mark in (
            mark for c in self.catalogs.values() for mark in c.forgotten if chain[0].time <= mark.at
        ):
            if mark.depth <= names.depth(source.root):
                found += [
                    p for p in (*names.ancestors(source.root), source.root) if mark.matches(source.host, p)
                ]
            else:
                state = self.their_state(catalog, source)
                query = f"select distinct path from {state.versions()} where depth = {mark.depth:d}"
                for (path,) in state.fetch(f"{query} and {mark.condition(source.host)}"):
                    # If they forgot it too, what they have there is new.
                    older = f"{state.stored(spans.subtree(path), ever=True)} where epoch_us(valid_from) <= {mark.at:d}"
                    found += [path] if state.fetch(f"select 1 from {older} limit 1") else []
        return found


def _conflict(source: Source, problem: str, other_way: str = "") -> ConflictError:
    return ConflictError(
        f"{source.host}:{source.root} {problem}, so nothing was merged. To go on, {other_way}"
        f"take theirs under another host name with {option('host', source.host + '=NEW')}"
    )
