"""Work on several archives, or on plain folders, in one run."""

import os
from pathlib import Path

from fsarchive.api.common import Yes
from fsarchive.errors import NotFoundError
from fsarchive.options import takes_groups
from fsarchive.parquet_tools.compaction import Compacted, Plan
from fsarchive.repository.store import Store
from fsarchive.storage.location import archive_path


@takes_groups
def compact(*folders: str | os.PathLike[str], plan: Plan, yes: Yes = False) -> list[Compacted]:
    """Compact archives, or plain trees of Parquet files that are named by their hour. Plain trees need `yes`."""
    from fsarchive.maintenance.compact import compact as compact_archive
    from fsarchive.parquet_tools.compact_folder import compact_folder

    stores = [Store(archive_path(folder)) for folder in folders]
    archives = [store for store in stores if store.manifest_numbers()]
    plain = [store for store in stores if store not in archives]
    for store in plain:
        if not os.path.isdir(store.path):
            raise NotFoundError(f"{store.path} is neither an archive nor a folder")
    if not (yes or plan.dry_run):  # so that confirmation is asked for before any work
        for store in plain:
            compact_folder(Path(store.path), plan, yes=False)
    return [
        compact_archive(s, plan) if s in archives else compact_folder(Path(s.path), plan, yes=yes)
        for s in stores
    ]
