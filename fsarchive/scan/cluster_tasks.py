"""A scan's tasks on a cluster. They do the same work as local threads, and each worker writes its own Parquet."""

import os
import pickle
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from fsarchive import names
from fsarchive.contents.index import Index
from fsarchive.contents.packer import Packer
from fsarchive.contents.writer import ContentWriter
from fsarchive.errors import SystemFailure
from fsarchive.posix.scratch import scratch
from fsarchive.repository.new_files import WorkersFiles
from fsarchive.repository.store import Store
from fsarchive.scan.cluster import Cluster
from fsarchive.scan.job import Job
from fsarchive.scan.read_files import Batch, FileReader, Hashes, Wanted
from fsarchive.scan.sorted_files import SortedFiles
from fsarchive.scan.workspace import Workspace
from fsarchive.schema import Columns
from fsarchive.sources.limits import ScanLimits
from fsarchive.sources.tree import Listing, Task, Tree
from fsarchive.sources.walk import BATCH, Submit, list_batch
from fsarchive.storage import duck
from fsarchive.storage.duck_errors import translated_errors
from fsarchive.storage.encryption.keyring import Keyring
from fsarchive.storage.location import Location
from fsarchive.storage.uplink import UPLINK
from fsarchive.tables.parquet import Tables
from fsarchive.version import __version__

T = TypeVar("T")
_LONGEST_LISTING = 5.0  # seconds in one task
_MOST_IN_A_REPLY = 50_000  # entries

_downloading = Lock()

Landmarks = dict[str, tuple[str | None, int | None, int | None]]  # by folder: volume, inode and device


class ClusterTasks:
    """The coordinator's side."""

    def __init__(self, cluster: Cluster, job: Job, work: Workspace) -> None:
        self._cluster, self.slots = cluster, cluster.slots
        limits = job.limits()
        mounts = [
            p for p in job.tree.mounts(job.scope) if names.within(p, job.scope) and job.reaches(limits, p)
        ]
        beacon = work.scratch / os.urandom(8).hex()
        beacon.touch()
        landmarks = _landmarks(job.tree, [job.scope, *mounts])
        if job.source.settings.ignore_inodes:
            landmarks = {path: (volume, None, device) for path, (volume, _, device) in landmarks.items()}
        store = job.base.store
        self._site = _Site(
            job.tree, landmarks, store.path, store.keyring, store.holds_work, beacon, work.folder, job.listed
        )

    def lister(self, limits: ScanLimits) -> Submit:
        shared, began = pickle.dumps(replace(self._site, limits=limits)), time.monotonic()
        # Short tasks at first, so that the tree soon spreads over the workers.
        return lambda batch: self._cluster.submit(
            _list, shared, batch, min(_LONGEST_LISTING, (time.monotonic() - began) / 10)
        )

    def reader(self, packer: ContentWriter | None, hashes: Hashes) -> Callable[[list[Wanted]], Future[Batch]]:
        packing = None
        if packer:
            packer.share_index(self._site.beacon)
            upload = (
                None if self._site.is_shared else packer.writer.share(packer.compartment, self._site.beacon)
            )
            packing = _Packing(
                packer.writer.lease,
                packer.compartment,
                packer.chunk_size,
                upload,
                UPLINK.limit,
                self._cluster.threads(),
            )
        return partial(self._cluster.submit, _read, pickle.dumps(self._site), packing, hashes)

    def writer(self, lease: str, memory: int) -> Callable[..., Future[Any]]:
        """Submits a task and its arguments, to be called with the worker's own `Tables` before them."""
        return partial(self._cluster.submit, _write, pickle.dumps(self._site), lease, memory)


@dataclass(frozen=True)
class _Packing:
    lease: str
    compartment: str
    chunk_size: int
    index: str | None  # its path in the archive; None if it is the beacon
    upload_limit: float  # for all tasks together
    threads: int


@dataclass
class _Site:
    """What a worker is told of a scan."""

    tree: Tree
    landmarks: Landmarks
    archive: Location
    keyring: Keyring
    is_shared: bool  # whether workers see the work folder
    beacon: Path  # a file that only this scan has
    spools: Path
    columns: Columns
    limits: ScanLimits | None = None
    version: str = __version__
    # Each machine numbers its devices differently. This maps the worker's numbers to the coordinator's.
    devices: dict[int, int] | None = None

    @cached_property
    def store(self) -> Store:
        return Store(self.archive, self.keyring)

    def check(self) -> None:
        """Refuse a worker that sees other files at these paths: it would record them as the source's."""
        if self.devices is not None:
            return
        worker = f"the worker on {socket.gethostname()}"
        if self.version != __version__:
            raise SystemFailure(f"{worker} runs fsarchive {__version__}, not {self.version}")
        signs = {
            self.archive: bool(self.store.manifest_numbers()),
            self.spools.parent: not self.is_shared or self.beacon.exists(),
        }
        for folder, is_seen in signs.items():
            if not is_seen:
                raise SystemFailure(f"{worker} does not see {folder}; it must be shared, under the same path")
        numbers = {}
        for path, (volume, inode, device) in _landmarks(self.tree, list(self.landmarks)).items():
            its_volume, its_inode, number = self.landmarks[path]
            if volume != its_volume or its_inode not in (None, inode):
                raise SystemFailure(f"{worker} does not see the same {path} as this machine")
            if device is not None and number is not None and device != number:
                numbers[device] = number
        self.devices = numbers

    def renumbered(self, entries: pa.Table) -> pa.Table:
        own = column = entries["device"]
        for device, number in (self.devices or {}).items():
            column = pc.if_else(
                pc.equal(own, pa.scalar(device, own.type)), pa.scalar(number, own.type), column
            )
        return entries.set_column(entries.schema.get_field_index("device"), "device", column)


def _landmarks(tree: Tree, folders: Sequence[str]) -> Landmarks:
    found: Landmarks = {}
    for folder in folders:
        mounts, rows = tree.mounts(folder), tree.stat(folder).entries.select(["inode", "device"]).to_pylist()
        row = rows[0] if rows else {}
        found[folder] = mounts.get(names.nearest(folder, mounts) or ""), row.get("inode"), row.get("device")
    return found


def _list(site: _Site, tasks: list[Task], budget: float) -> Listing:
    def descend(listing: Listing) -> list[Task]:
        assert site.limits
        listing.entries = site.renumbered(listing.entries)
        return site.limits.apply(listing)

    site.check()
    spool, deadline = SortedFiles(site.spools, site.columns), time.monotonic() + budget
    gaps, folders, rows, kept = [], [], 0, list[pa.Table]()
    while True:
        listing = list_batch(site.tree, descend, tasks[-BATCH:])
        tasks = tasks[:-BATCH] + listing.unfinished
        (spool.add if site.is_shared else kept.append)(listing.entries)
        gaps += listing.gaps
        folders += listing.entries["parent"].unique().to_pylist()
        rows += len(listing.entries)
        if kept and (not tasks or time.monotonic() > deadline or rows > _MOST_IN_A_REPLY):
            return Listing(pa.concat_tables(kept, promote_options="default"), tasks, gaps)
        if not tasks or time.monotonic() > deadline:
            return Listing(
                pa.table({"parent": pa.array(folders, pa.string())}), tasks, gaps, spool.sync(), rows
            )


def _read(site: _Site, packing: _Packing | None, hashes: Hashes, wanted: list[Wanted]) -> Batch:
    site.check()
    if not packing:
        batch = FileReader(site.tree, None, int, hashes).read(wanted)
        return batch._replace(entries=site.renumbered(batch.entries))
    writer = WorkersFiles(site.store, packing.lease)
    index = Path(_downloaded(site.store, packing.index).name, "index") if packing.index else site.beacon
    with (
        UPLINK.used(packing.upload_limit, share=1 / packing.threads),
        closing(Packer(writer, packing.compartment, packing.chunk_size, Index.shared_at(index))) as packer,
    ):
        batch = FileReader(site.tree, packer, int, hashes).read(wanted)
        load = packer.unload()
        writer.sync()
    return batch._replace(entries=site.renumbered(batch.entries), load=load)


def _downloaded(store: Store, path: str) -> TemporaryDirectory[str]:
    with _downloading:
        return _download(store, path)


@lru_cache(4)
def _download(store: Store, path: str) -> TemporaryDirectory[str]:
    """The download's folder is deleted when the cache drops it."""
    folder = TemporaryDirectory(dir=scratch())
    store.download(path, Path(folder.name, "index"))
    return folder


def _write(site: _Site, lease: str, memory: int, task: Callable[..., T], *arguments: object) -> T:
    site.check()
    writer = WorkersFiles(site.store, lease)
    with translated_errors(site.store), duck.connect(site.beacon.parent, memory) as db:
        result = task(Tables(writer, db), *arguments)
    writer.sync()
    return result
