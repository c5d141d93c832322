"""A manifest is one commit. It lists the pages of the index, which in turn list every document."""

import hashlib
import json
import zlib
from dataclasses import dataclass, field

import msgspec

from fsarchive.repository.catalog import Json
from fsarchive.repository.groups import Group
from fsarchive.storage.files import MANIFESTS, File
from fsarchive.version import FORMAT_VERSION

_PAGES = 64

# The documents' names. The key `COMPARTMENT` gives a catalog, and `COMPARTMENT/SOURCE` a source.
Index = dict[str, str]


@dataclass(frozen=True)
class Manifest:
    archive: str
    number: int
    committed_at: int
    lease: str = ""  # of the writer that made it
    pages: tuple[str, ...] = ()
    compression: str = "zstd"
    groups: dict[str, Group] = field(default_factory=dict)
    purge_before: int = 0  # earlier commits hold forgotten or secured data, and get no grace period
    column_count: int = 0
    format: int = FORMAT_VERSION

    def dump(self) -> bytes:
        body = msgspec.to_builtins(self)
        return json.dumps(body | {"checksum": checksum(body)}).encode()


def checksum(body: Json) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def path_of(number: int) -> str:
    return f"{MANIFESTS}/{number:08}.json"


def document(key: str, name: str) -> File:
    """A document's name ends in the start of its checksum."""
    return File(f"{key.partition('/')[0]}/catalog/{name}.json", 0, name.partition("-")[2] or "none")


def paged(index: Index) -> list[Index]:
    """A key always falls on the same page, so a commit writes only the pages that it changes."""
    pages: list[Index] = [{} for _ in range(_PAGES if len(index) > _PAGES else 1)]
    for key in sorted(index):
        pages[zlib.crc32(key.encode()) % len(pages)][key] = index[key]
    return pages
