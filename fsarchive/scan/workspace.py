"""A scan's working files. They outlive an interrupted run, so that the next one can go on from them."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from fsarchive.errors import AccessError, UsageError, option
from fsarchive.posix import durable
from fsarchive.scan.job import Job
from fsarchive.writing import private

FIRST_CHECKPOINT = 2.0  # seconds; shorter work is cheaper to redo than to save
LONGEST_CHECKPOINT = 120.0
_ROWS_TO_WAIT_FOR = 100_000


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"  # what no later run can use
        self._began = self._last_checkpoint = time.monotonic()

    def checkpoint_due(self, rows: int = 0) -> bool:
        """True once in a while; less often as the scan goes on, or with many rows to write, to keep the cost small."""
        now = time.monotonic()
        least = FIRST_CHECKPOINT * (1 + rows / _ROWS_TO_WAIT_FOR)
        interval = min(LONGEST_CHECKPOINT, max(least, (now - self._began) / 10))
        is_due = now - self._last_checkpoint >= interval
        if is_due:
            self._last_checkpoint = now
        return is_due

    def worth_keeping(self) -> bool:
        return time.monotonic() - self._began >= FIRST_CHECKPOINT

    def save(self, name: str, checkpoint: dict[str, Any]) -> None:
        durable.publish(self.folder / f"{name}.json", json.dumps(checkpoint).encode(), replace=True)

    def load(self, name: str) -> dict[str, Any]:
        """A checkpoint; none if a segment of it is gone, as after a temporary folder was cleaned."""
        path = self.folder / f"{name}.json"
        checkpoint: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        segments = (segment for spool in checkpoint.get("spools", ()) for segment in spool)
        return checkpoint if all((self.folder / segment).exists() for segment in segments) else {}

    def drop_unsaved(self) -> None:
        saved = {
            part
            for name in ("listing", "reads")
            for spool in self.load(name).get("spools", ())
            for part in spool
        }
        for path in (*self.folder.glob("*.parquet"), *self.folder.glob("*.arrow")):
            if path.name not in saved:
                path.unlink()
        shutil.rmtree(self.scratch, ignore_errors=True)


@contextmanager
def workspace(job: Job) -> Iterator[Workspace]:
    """The working folder is kept only if the scan is interrupted after saving a checkpoint."""
    key = hashlib.sha256(f"{job.base.manifest.archive}\0{job.source.host}\0{job.scope}".encode()).hexdigest()[
        :16
    ]
    folder = (
        job.options.temp_dir or private.work_folder(job.base.store, job.catalog.id)
    ) / f"fsarchive-{key}"
    if not job.base.store.holds_work and job.base.store.holds(os.path.realpath(folder)):
        raise UsageError(
            f"working files are plain, so {option('temp_dir')} cannot lie in the encrypted archive"
        )
    if folder.exists() and not durable.is_mine(folder):
        raise AccessError(f"the temporary folder {folder} belongs to another user")
    if job.options.restart:
        shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as afterwards, durable.lock(folder / "lock"):
        work = Workspace(folder)
        work.drop_unsaved()
        durable.make_folder(work.scratch)
        finished = False
        try:
            yield work
            finished = True
        finally:
            if finished or not any(folder.glob("*.json")):
                for checkpoint in folder.glob("*.json"):  # first, so that none outlives its segments
                    checkpoint.unlink()
                # Remove it only after the lock is closed: NFS and exFAT cannot remove an open file, or
                # therefore its folder.
                afterwards.callback(shutil.rmtree, folder, ignore_errors=True)
            else:
                work.drop_unsaved()
