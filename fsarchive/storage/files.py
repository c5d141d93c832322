"""An archive's files: the record that a document keeps of each, and the folders with fixed names."""

from __future__ import annotations

import re
from dataclasses import dataclass

from fsarchive.errors import DamagedError

PUBLIC, ASIDE = "public", "aside"
MANIFESTS, SPARE_MANIFESTS = "manifests", f"{PUBLIC}/spare/manifests"
MANIFEST_NAME = re.compile(r"\d{8,}\.json")
KEY_NAME = re.compile(r"key-([1-9]\d{0,8})")  # beside the manifests, so that one listing finds both
ENCRYPTED_START = bytes([40])  # the length of an encrypted file's header
_SET_ASIDE = re.compile(rf"{ASIDE}/(.+?)(?:\.[0-9a-f]{{8}})?")
_INSIDE = re.compile(r"(?:[\w-]+/)+[\w-]+\.(?:json|parquet|bloom)", re.ASCII)

Key = tuple[str, ...]


@dataclass(frozen=True)
class Footer:
    """The checksums of a file's bytes after its pages."""

    start: int
    crc32: int
    digest: str | None = None  # for a stock DuckDB, which cannot read part of a file


@dataclass(frozen=True)
class File:
    path: str  # from the archive's folder
    bytes: int
    sha256: str
    rows: int = 0
    first: Key = ()  # empty in a secured file or a pack
    last: Key = ()
    until: int | None = None  # in history: when the last of its versions ended
    since: int | None = None  # when the last of its versions began
    lacks_atimes: bool | None = None  # in current entries: whether some regular file has no access time
    has_links: bool | None = None  # and whether some entry may be a hard link
    fingerprint: str | None = None  # of current entries; a writer that cannot make it leaves it null
    secured: tuple[File, ...] = ()  # the same rows' secured columns, a file for each group
    group: str | None = None  # in such a file: its group,
    columns: tuple[str, ...] = ()  # and its columns
    width: int = 0  # how many columns its table had when it was written
    first_row: str | None = None  # as JSON, without its nulls
    footer: Footer | None = None  # of a sealed file or a pack

    def __post_init__(self) -> None:
        if not _INSIDE.fullmatch(self.path):
            raise DamagedError(f"a document names a file outside the archive: {self.path}")

    @property
    def name(self) -> str:
        """A name that is unique within the archive."""
        return self.path.rpartition("/")[2]


Files = tuple[File, ...]


def spare_of(path: str) -> str | None:
    """Where the second copy of a manifest, a document or a log lies. Other files have none."""
    if path.startswith(f"{MANIFESTS}/"):
        return path.replace(MANIFESTS, SPARE_MANIFESTS, 1)
    return path.replace("/catalog/", "/spare/catalog/", 1) if "/catalog/" in path else None


def original_of(path: str) -> str:
    """The path for which a spare or a set-aside file stands. Any other stands for itself."""
    if match := _SET_ASIDE.fullmatch(path):
        path = match[1]
    return path.replace(SPARE_MANIFESTS, MANIFESTS, 1).replace("/spare/", "/", 1)
