"""Which hash an untagged checksum list holds. Many are as long as MD5 or SHA-256."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow.compute as pc

from fsarchive import names
from fsarchive.posix.opening import open_quietly
from fsarchive.sources.listings.files import ListingFile

BY_LENGTH = {32: "md5", 64: "sha256"}
_OUR_NAME = {32: re.compile("md5", re.IGNORECASE), 64: re.compile("sha2?[-_]?256", re.IGNORECASE)}
_OTHER_NAME = re.compile(
    r"(?<![a-z0-9])(b[23][sb]?(sums?)?(256|128)?|md[24](sums?)?|sm3(sums?)?)(?![a-z0-9])"
    r"|blake|sha[-_]?3|sha[-_]?512|shake|keccak|xxh|gost|streebog",
    re.IGNORECASE,
)
# An empty file's digests by the hashes that Python lacks.
_OF_NOTHING = {
    "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262": "BLAKE3",
    "c5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470": "Keccak-256",
    "31d6cfe0d16ae931b73c59d7e0c089c0": "MD4",
    "99aa06d3014798d86001c324468d497f": "XXH128",
}
_MOST_READ = 32 << 20
_ENOUGH = 3  # files


def other_hashes(
    file: ListingFile, first: Sequence[tuple[str, str]], folders: Sequence[str], *, is_here: bool
) -> dict[int, str]:
    """By their length, the hashes that are not MD5 or SHA-256, each with what shows that.

    `first` has the paths and digests of the first lines. The files are looked for in the folders.
    The first clue decides: an empty file's hash, then the listed files' contents, then the list's name.
    """
    empty, others = _empty_files(file), dict[int, str]()
    for length, ours in BY_LENGTH.items():
        listed = [(path, digest) for path, digest in first if len(digest) == length]
        if found := empty.get(length) or _by_contents(file, listed, folders, is_here):
            others |= {} if found == ours else {length: f"they are {found}"}
        elif _is_named_otherwise(os.path.basename(file.place), length) and _has(file, length):
            others[length] = "the list's name tells of another kind"
    return others


def _has(file: ListingFile, length: int) -> bool:
    start = rf"^[- \t\\]*[0-9a-fA-F]{{{length}}}[ \t]"
    return any(pc.any(pc.match_substring_regex(each["text"], start)).as_py() for each in file.records())


def _is_named_otherwise(name: str, length: int) -> bool:
    """The later word counts, as in `blake-photos.sha256` and `SHA256SUMS.b2`."""
    ours, other = (
        max((found.start() for found in words.finditer(name)), default=-1)
        for words in (_OUR_NAME[length], _OTHER_NAME)
    )
    return other > ours


def _digests(data: bytes) -> dict[str, str]:
    """The hashes' names, by their digests."""
    hashers: dict[str, Any] = {
        "md5": hashlib.md5(data, usedforsecurity=False),
        "sha256": hashlib.sha256(data),
        "SHA3-256": hashlib.sha3_256(data),
        "BLAKE2b-128": hashlib.blake2b(data, digest_size=16),
        "BLAKE2b-256": hashlib.blake2b(data, digest_size=32),
        "BLAKE2s-256": hashlib.blake2s(data),
    }
    for name in {"sha512_256", "sm3"} & hashlib.algorithms_available:
        hashers[name.upper().replace("_", "/")] = hashlib.new(name, data)
    return {hasher.hexdigest(): name for name, hasher in hashers.items()}


def _empty_files(file: ListingFile) -> dict[int, str]:
    known, found = _digests(b"") | _OF_NOTHING, dict[int, str]()
    for records in file.records():
        starts = pc.extract_regex(records["text"], rf"(?i)^[ \t\\]*(?P<hex>{'|'.join(known)})[ \t]")
        for digest in pc.struct_field(starts.drop_null(), "hex").unique().to_pylist():
            found[len(digest)] = known[digest.lower()]
    return found


def _by_contents(
    file: ListingFile, listed: Iterable[tuple[str, str]], folders: Sequence[str], is_here: bool
) -> str | None:
    """Identify the hash from the listed files.

    One match is proof. A mismatch counts only if these are surely the same files, unchanged.
    """
    unmatched, made_at = 0, os.stat(file.place).st_mtime if os.path.isfile(file.place) else 0
    for digest, data, changed_at, folder in _readable(listed, folders):
        if name := _digests(data).get(digest):
            return name
        unmatched += is_here and folder == folders[0] and changed_at <= made_at
    return "not those of the listed files" if unmatched >= _ENOUGH else None


def _readable(
    listed: Iterable[tuple[str, str]], folders: Sequence[str]
) -> Iterator[tuple[str, bytes, float, str]]:
    left = _MOST_READ
    for path, digest in listed:
        for folder in folders:
            with suppress(OSError, ValueError):
                status = os.lstat(place := names.decode(os.path.join(folder, path)))
                is_online = status.st_blocks > 1 and status.st_blocks * 512 >= status.st_size
                if stat.S_ISREG(status.st_mode) and is_online and 0 < status.st_size <= left:
                    left -= status.st_size
                    with open(open_quietly(place, None), "rb") as opened:
                        yield digest, opened.read(status.st_size), status.st_ctime, folder
