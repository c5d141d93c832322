"""The back end. Files are uploaded in the background, and `sync` waits for them."""

import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from threading import RLock
from typing import IO, BinaryIO, cast

from fsarchive.posix.durable import Access
from fsarchive.range_file import RangeFile
from fsarchive.storage.backend import Around, Backend
from fsarchive.storage.bucket import presence
from fsarchive.storage.bucket.cache import Cache
from fsarchive.storage.bucket.objects import Object, Objects
from fsarchive.storage.bucket.ranges import PACK_BLOCK, CachedFiles, Packs
from fsarchive.storage.bucket.uploads import Uploads
from fsarchive.storage.duck_files import DuckFiles
from fsarchive.storage.files import MANIFESTS, SPARE_MANIFESTS, File
from fsarchive.storage.location import BucketUrl, cache_root


class BucketBackend(Backend):
    is_remote, workers = True, 16

    def __init__(self, url: BucketUrl, cache_folder: Path | None = None) -> None:
        self.objects, self._cache = Objects(url), Cache(cache_folder or cache_root(), url)
        self._pool = ThreadPoolExecutor(self.workers, "fsarchive-bucket")
        self._tables, self._packs = CachedFiles(self.objects, self._cache), Packs(self.objects, self._pool)
        self._uploads, self._committing = Uploads(self.objects, self._pool, self._keep), RLock()
        self._manifests: dict[str, Object] = {}  # as last listed
        self._duck_files = DuckFiles(url, self)

    @property
    def work_folder(self) -> Path:
        return self._cache.folder

    @property
    def pack_bytes(self) -> int:
        return self._uploads.pack_bytes

    def locate(self, file: File, *, portable: bool = False) -> str:
        return self.objects.url / file.path if portable else self._duck_files.name_of(file)

    def read(self, path: str, start: int = 0, length: int = -1) -> bytes:
        self.sync([path])
        if not (start or length >= 0) and (known := self._manifests.get(path)) and known.etag:
            if (data := self._cache.get(key := f"manifests/{path} {known.etag}")) is None:
                self._cache.put(key, data := self.objects.get(path))
            return data
        return self.objects.get(path, start, None if length < 0 else start + max(1, length))[
            : None if length < 0 else length
        ]

    def open(self, path: str) -> BinaryIO:
        if (size := self.size(path)) is None:
            raise FileNotFoundError(path)
        return io.BufferedReader(RangeFile(size, partial(self.objects.get, path)), PACK_BLOCK)

    def open_file(self, file: File, around: Around | None = None) -> BinaryIO:
        if file.path.endswith(".json"):
            return io.BytesIO(self._when_uploaded(self._tables.whole, file))
        read = self._packs.read if _is_pack(file.path) else partial(self._tables.read, around=around)
        return cast(BinaryIO, RangeFile(file.bytes, partial(self._when_uploaded, read, file)))

    def read_ahead(self, pack: File, spans: Collection[range] | None) -> int:
        return self._packs.read_ahead(pack, spans)

    def size(self, path: str) -> int | None:
        self.sync([path])
        found = self.objects.head(path)
        return found.size if found else None

    def stamp(self, path: str) -> str | None:
        listed = self._manifests.get(path)
        return listed.etag if listed else None

    def write(self, path: str) -> BinaryIO:
        if "/secured/" in path:
            self.objects.url.refuse_groups("secured columns")
        self._manifests.pop(path, None)
        return self._uploads.new(path)

    def open_to_readers(self, path: str, access: Access | None) -> None:
        """The bucket's policy decides who reads."""

    def sync(self, paths: Iterable[str]) -> None:
        self._uploads.wait_for(paths)

    def is_pending(self, path: str) -> bool:
        return self._uploads.is_pending(path)

    def create(self, path: str, data: bytes) -> None:
        if (etag := self.objects.create(path, data)) and path.startswith(f"{MANIFESTS}/"):
            self._manifests[path] = Object(len(data), self.objects.latest_time, etag := etag.strip('"'))
            self._cache.put(f"manifests/{path} {etag}", data)

    def replace(self, path: str, data: bytes) -> None:
        self._manifests.pop(path, None)
        self.objects.put(path, data)

    def move(self, path: str, target: str) -> None:
        self.sync([path])
        self._manifests.pop(path, None)
        self.objects.rename(path, target)

    def delete(self, path: str) -> None:
        self._uploads.abandon(path)
        self._manifests.pop(path, None)
        self.objects.delete(path)

    def names(self, folder: str) -> list[str]:
        if not folder:
            return sorted({path.partition("/")[0] for path in self.objects.first_paths()})
        found = self.objects.list(folder)
        if folder in (MANIFESTS, SPARE_MANIFESTS):
            # Updated in place, because the two folders are listed in parallel.
            self._manifests.update(found)
            for path in self._manifests.copy().keys() - found.keys():
                if path.startswith(f"{folder}/"):
                    self._manifests.pop(path, None)
        return sorted({path[len(folder) + 1 :].partition("/")[0] for path in found})

    def walk(self, folder: str = "") -> Iterator[str]:
        return iter(self.objects.list(folder))

    def claim(self, keys: Sequence[str], *, wait: bool) -> AbstractContextManager[None]:
        return presence.claim(self.objects, keys, wait=wait)

    def commit_lock(self) -> AbstractContextManager[object]:
        return self._committing

    def lease(self, base: int) -> AbstractContextManager[presence.BucketLease]:
        return presence.lease(self.objects, base)

    def leases(self) -> list[presence.BucketLease]:
        return presence.leases(self.objects)

    def is_alive(self, lease: str) -> bool:
        with suppress(PermissionError):
            return any(each.name == lease and each.is_running() for each in self.leases())
        return True

    def age(self, path: str) -> int | None:
        found = self._manifests.get(path) or self.objects.head(path)
        return self.objects.latest_time - found.modified if found else None

    def read_clock(self) -> None:
        self.objects.put("locks/clock", b"")
        self.objects.head("locks/clock")

    def enter_generation(self, name: str) -> bool:
        return self._cache.enter(name)

    def uncache(self, file: File | None = None) -> None:
        self._packs.drop()
        self._tables.drop(file) if file else self._cache.clear()

    def _when_uploaded(self, read: Callable[..., bytes], file: File, *span: int) -> bytes:
        self.sync([file.path])
        return read(file, *span)

    def _keep(self, path: str, data: IO[bytes]) -> None:
        if not _is_pack(path) and "/spare/" not in path:
            self._tables.keep(path, data)


def _is_pack(path: str) -> bool:
    return "/data/packs/" in path or path.endswith(".sqlite")
