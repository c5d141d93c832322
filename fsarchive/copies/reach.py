"""Opening a source's own files, where this machine can reach them; and scanning them afresh."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from fsarchive import names
from fsarchive.copies import containers, servers
from fsarchive.errors import ArchiveError, NotFoundError, option
from fsarchive.mounted import Disks
from fsarchive.posix import identity
from fsarchive.query.places import Place, concerned
from fsarchive.repository.catalog import Source
from fsarchive.repository.settings import Settings
from fsarchive.repository.store import Store
from fsarchive.scan.ingest import record
from fsarchive.scan.options import Options, local_tree
from fsarchive.sources import addresses, remote
from fsarchive.sources.addresses import Address
from fsarchive.sources.tree import Tree
from fsarchive.views.state import State


class Reach(ExitStack):
    """Contacts only the servers in `named`.

    A merged archive could name any server, which would then get the user's credentials.
    """

    def __init__(
        self, disks: Disks, named: Sequence[Address] = (), storage_options: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.disks, self._named = disks, {address.host: address for address in named}
        self._storage_options = storage_options or {}
        self._trees: dict[str, Tree | None] = {}

    def tree(self, source: Source) -> Tree | None:
        """None if the source is offline."""
        if source.id not in self._trees:
            self._trees[source.id] = self._open(source)
        return self._trees[source.id]

    def _open(self, source: Source) -> Tree | None:
        if remount := self.disks.find(source):
            return local_tree(source.settings, remount)
        if source.is_imported:
            is_here = source.host == identity.host_name() and os.path.isdir(names.decode(source.root))
            return local_tree(source.settings) if is_here and source.root != "/" else None
        address = self._named.get(source.url)
        if servers.is_zip(source) and not containers.zip_file(source)[0]:
            address = addresses.parse(source.url) if containers.is_zip_here(self.disks, source) else None
        with suppress(ArchiveError):
            if address:
                tree = remote.open_tree(address, self._storage_options, recall=source.settings.recall)
                self.callback(tree.close)
                if tree.answers(source.root) and tree.mounts(source.root) == source.mounts:
                    return tree
        return None


def refresh(store: Store, state: State, reach: Reach, places: Sequence[Place], *, progress: bool) -> None:
    """Scan each place again. Nothing is scanned unless all can be reached."""
    jobs = []
    for place in places:
        folder = place.path if place.kind == "dir" else names.split(place.path)[0]
        for source in concerned(state, place).sources:
            top = max(folder, source.root, key=len)
            if source.is_imported or not reach.tree(source):
                raise NotFoundError(
                    f"cannot refresh {source.host}:{top}, which is out of this machine's reach; "
                    f"without {option('refresh', True)}, its record answers for it"
                )
            jobs.append((source, top))
    for source, top in jobs:
        # The scan of a folder takes in the sources that are nested in it.
        if not any(
            other.host == source.host and above != top and names.within(top, above) for other, above in jobs
        ):
            options = Options(
                host=source.host, restart=True, progress=progress, open_tree=_opener(reach, source)
            )
            done = record(store, source.host, top, options)
            if done.status != "ok":
                raise ArchiveError(f"could not refresh all of {source.host}:{top}: {done.trouble[0]}")


def _opener(reach: Reach, source: Source) -> Callable[[Settings], Tree]:
    remount, tree = reach.disks.find(source), reach.tree(source)
    return (lambda _: tree) if tree and not remount else partial(local_tree, remount=remount)
