"""Opening an archive's unlabelled part to a Unix group. Later files inherit their folders' permissions."""

import os
from pathlib import Path

from fsarchive.errors import system_errors
from fsarchive.posix import durable, identity
from fsarchive.repository.store import Store
from fsarchive.storage.files import PUBLIC
from fsarchive.storage.location import BucketUrl
from fsarchive.writing import exposure
from fsarchive.writing.claims import claim
from fsarchive.writing.vacuum import vacuum_if_due
from fsarchive.writing.writer import commit_lock


def share(store: Store, group: str | None, *, yes: bool) -> None:
    """With no group, the archive becomes private again."""
    if isinstance(store.path, BucketUrl):
        store.path.refuse_groups("shares")
    gid = store.path.stat().st_gid if group is None else identity.assignable_group(group)
    for_folders, for_files = (
        durable.Access(gid, mode & 0o700 if group is None else mode) for mode in (0o750, 0o640)
    )
    with system_errors(f"share {store.path}"), claim(store, None):
        if group is not None and not yes:
            exposure.confirm_sharing(store.head(), gid)
        exposure.accept_none(store)
        if group is not None and yes:
            exposure.accept(store, gid, store.head().catalog().sources)
        vacuum_if_due(store)  # an interrupted relabelling may have left files that must not be opened
        with commit_lock(store):
            durable.make_folder(store.path / PUBLIC)
            for top in ("manifests", PUBLIC):
                for folder, subfolders, files in os.walk(store.path / top):
                    subfolders[:] = [name for name in subfolders if name != "work"]
                    durable.grant(Path(folder), for_folders)
                    for path in (Path(folder, name) for name in files if Path(folder).name != "secured"):
                        if not path.is_symlink():
                            durable.grant(path, for_files)
            durable.grant(store.path / "views.sql", for_files)
            durable.grant(store.path, for_folders)
