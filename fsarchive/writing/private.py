"""What an archive keeps beside its commits, and never shares: small settings, and the working files of scans."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from fsarchive import times
from fsarchive.errors import DamagedError, option, system_errors
from fsarchive.posix import durable
from fsarchive.repository.catalog import Json
from fsarchive.repository.file_store import FileStore
from fsarchive.storage.location import cache_root

RESUMABLE_FOR = 3 * times.DAY


def read(store: FileStore, name: str) -> dict[str, Json]:
    with system_errors(f"read the archive's {name}"):
        try:
            return msgspec.json.decode(store.backend.read(f"private/{name}.json"), type=dict[str, Json])
        except FileNotFoundError:
            return {}
        except (msgspec.DecodeError, DamagedError) as error:
            raise DamagedError(
                f"{store.path}/private/{name}.json is damaged; remove it, and add the {name} again"
            ) from error


@contextmanager
def editing(store: FileStore, name: str) -> Iterator[dict[str, Json]]:
    with system_errors(f"change the archive's {name}"), store.backend.claim([name], wait=True):
        yield (data := read(store, name))
        store.backend.replace(f"private/{name}.json", msgspec.json.encode(data))


def work_folder(store: FileStore, compartment: str) -> Path:
    folder = store.backend.work_folder / compartment / "work"
    if not store.holds_work:
        variable = "FSARCHIVE_CACHE" if store.work_folder.is_relative_to(cache_root()) else "TMPDIR"
        with system_errors(
            f"make a scan's folder in {store.work_folder} (see {variable} and {option('temp_dir')})"
        ):
            durable.make_folder(folder)
    return folder


def drop_work(store: FileStore, *, only_stale: bool) -> None:
    for work in store.backend.work_folder.glob("*/work/*"):
        with suppress(FileNotFoundError):
            is_stale = work.stat().st_mtime_ns // 1000 < times.now() - RESUMABLE_FOR
            if not only_stale or (is_stale and not durable.is_locked(work / "lock")):
                shutil.rmtree(work)
