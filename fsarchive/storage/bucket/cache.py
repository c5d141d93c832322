"""Parts of an archive's files, kept on the local disk. The cache is optional: any error in it counts as a miss."""

import hashlib
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from fsarchive import units
from fsarchive.posix import durable

DEFAULT_SIZE = "2G"
_HEX = "[0-9a-f]" * 16


class Cache:
    """One archive's share of the cache.

    Its blocks belong to one `generation`, which is discarded when something is forgotten.
    """

    def __init__(self, root: Path, url: str) -> None:
        self._root, self.folder = root, root / hashlib.sha256(url.encode()).hexdigest()[:16]
        self._limit = units.parse_size(os.environ.get("FSARCHIVE_CACHE_SIZE") or DEFAULT_SIZE)
        self._generation, self._room = "files-", 0

    def enter(self, generation: str) -> bool:
        """Switch to a generation. Returns whether that discarded another."""
        self._generation = f"files-{hashlib.sha256(generation.encode()).hexdigest()[:16]}"
        others = [folder for folder in self.folder.glob("files-?*") if folder.name != self._generation]
        for folder in others:
            shutil.rmtree(folder, ignore_errors=True)
        return bool(others)

    def clear(self) -> None:
        for folder in self.folder.glob("files-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            data = (path := self._path(key)).read_bytes()
            if durable.is_mine(self.folder) and _check(data[4:]) == data[:4]:
                os.utime(path)
                return data[4:]
        return None

    def has(self, key: str) -> bool:
        return os.path.exists(self._path(key))

    def put(self, key: str, data: bytes) -> None:
        with suppress(OSError):
            if self._room < len(data):
                self._trim()
            if self._room >= len(data):
                self._room -= len(data)
                durable.make_folder((path := self._path(key)).parent)
                if durable.is_mine(self.folder):
                    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                        file.write(_check(data) + data)

    def drop(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str) -> Path:
        """Manifests say which generation is current, so they are cached outside it. They name no scanned path."""
        folder = "files-" if key.startswith("manifests/") else self._generation
        return self.folder / folder / hashlib.sha256(key.encode()).hexdigest()[:32]

    def _trim(self) -> None:
        """Free an eighth of the limit, by deleting the least recently used blocks of any archive."""
        found = []
        for path in self._root.glob(f"{_HEX}/files-*/*"):
            with suppress(OSError):
                found.append(((status := path.stat()).st_mtime, status.st_size, path))
        self._room = self._limit // 8
        excess = sum(size for _, size, _ in found) + self._room - self._limit
        for _, size, path in sorted(found):
            if excess > 0:
                path.unlink(missing_ok=True)
                excess -= size


def _check(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
