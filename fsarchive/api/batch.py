"""Work on several archives, or on plain folders, in one run."""

import os
from pathlib import Path

from fsarchive.errors import NotFoundError
from fsarchive.maintenance.compact import compact as compact_archive
from fsarchive.parquet_tools.compact_folder import compact_folder
from fsarchive.parquet_tools.compaction import Compacted, Plan
from fsarchive.repository.store import Store
from fsarchive.storage.location import archive_path


def compact(
    *folders: str | os.PathLike[str],
    compression: str | None = None,
    maximum_size: int | str | None = None,
    min_count_to_join: int = 2,
    max_threads: int | None = None,
    spawn_thread: str = "by-directory",
    dry_run: bool = False,
    yes: bool = False,
) -> list[Compacted]:
    """Compact archives, or plain trees of Parquet files that are named by their hour. Plain trees need `yes`."""
    plan = Plan.of(compression, maximum_size, min_count_to_join, max_threads, spawn_thread, dry_run)
    stores = [Store(archive_path(folder)) for folder in folders]
    archives = [store for store in stores if store.manifest_numbers()]
    for store in (store for store in stores if store not in archives and not os.path.isdir(store.path)):
        raise NotFoundError(f"{store.path} is neither an archive nor a folder")
    if not (yes or dry_run):  # so that confirmation is asked for before any work
        for store in (store for store in stores if store not in archives):
            compact_folder(Path(store.path), plan, yes=False)
    return [
        compact_archive(s, plan) if s in archives else compact_folder(Path(s.path), plan, yes=yes)
        for s in stores
    ]
