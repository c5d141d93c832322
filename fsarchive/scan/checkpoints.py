"""What an interrupted run leaves for the next: the rows that it has listed, and the folders that it has not.

The rows of finished sections are in their parts. A run's new parts end with its lease, so the work folder has them too.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from fsarchive import schema, sql, times
from fsarchive.posix import durable
from fsarchive.repository import groups
from fsarchive.scan.job import Job
from fsarchive.scan.workspace import Workspace
from fsarchive.sources.tree import Task
from fsarchive.storage import duck
from fsarchive.storage.files import File, Files, Key
from fsarchive.version import __version__
from fsarchive.writing.private import RESUMABLE_FOR


class Checkpoint(NamedTuple):
    parts: Files  # with the rows before `low`
    low: Key
    entries: list[str]  # sorted files, with the rows from there on
    gaps: list[str]
    frontier: list[Task]


class Checkpoints:
    def __init__(self, job: Job, work: Workspace, scan_time: int) -> None:
        self._job, self._work = job, work
        self._recorded = {part.path for part in job.source.entries.current}
        self._synced: set[str] = set()
        self._copies: list[str] = []
        saved = work.load("listing")
        self._saved = saved if saved and self._is_usable(saved) else {}
        self.resumed = bool(self._saved)
        self.time: int = self._saved.get("time", scan_time)

    def last(self) -> Checkpoint:
        """That of the run which this one resumes."""
        saved = self._saved
        entries, gaps, _ = saved["spools"]
        frontier = [Task(path, inode, bytes.fromhex(rest)) for path, inode, rest in saved["frontier"]]
        parts = msgspec.convert(saved["parts"], tuple[File, ...])
        return Checkpoint(parts, tuple(saved["low"]), entries, gaps, frontier)

    def save(self, checkpoint: Checkpoint, copies: list[str]) -> None:
        """`copies` are more sorted files, which the next checkpoint replaces."""
        new = [part for part in checkpoint.parts if part.path not in self._recorded]
        kept = [file.name for part in new for file in (part, *part.secured)]
        for name in set(kept) - self._synced:
            with (self._work.folder / name).open("rb+") as file:
                durable.sync(file)
        self._synced.update(kept)
        document = {
            "purpose": self._purpose,
            "time": self.time,
            "saved_at": self._job.options.clock(),
            "parts": msgspec.to_builtins(checkpoint.parts),
            "low": checkpoint.low,
            "spools": [checkpoint.entries + copies, checkpoint.gaps, kept],
            "frontier": [(task.folder, task.inode, task.rest.hex()) for task in checkpoint.frontier],
        }
        self._work.save("listing", document)
        for name in self._copies:
            (self._work.folder / name).unlink()
        self._copies = copies

    def keep(self, file: File, data: bytes | memoryview) -> None:
        """Put a new part in the work folder: as a second name if it can have one, which takes no room."""
        store, copy = self._job.base.store, self._work.folder / file.name
        if store.holds_work:
            with suppress(OSError):
                os.link(store.work_folder / file.path, copy)
                return
        with durable.create(copy) as stream:
            stream.write(data)

    def rows_in(self, parts: Files) -> str:
        """SQL for the listed rows that a checkpoint's parts hold."""

        def locate(file: File) -> str:
            return f"{duck.plain_path(self._work.folder)}/{file.name}"

        new = groups.read(locate, (p for p in parts if p.path not in self._recorded), schema.ENTRIES, {})
        same = self._job.base.store.read((p for p in parts if p.path in self._recorded), schema.ENTRIES)
        return (
            f"(select {sql.listed(schema.OBSERVED)} from (from {new} union all by name from {same}) "
            f"where last_seen is null and {self._job.extent.condition()})"
        )

    def _is_usable(self, saved: dict[str, Any]) -> bool:
        age = self._job.options.clock() - saved["saved_at"]
        is_fresh: bool = -times.SKEW < age < RESUMABLE_FOR
        return is_fresh and self._job.is_resumable and saved["purpose"] == self._purpose

    @cached_property
    def _purpose(self) -> str:
        """A listing can be reused only with the same settings, neighbouring sources, record and release."""
        source, inner = self._job.source, sorted(self._job.limits().elsewhere)
        purpose = [asdict(source.settings), source.head, sorted(self._recorded), inner, __version__]
        return hashlib.sha256(json.dumps(purpose).encode()).hexdigest()
