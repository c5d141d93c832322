"""How a source is scanned, which it remembers. Those with a `Help` are options of `ingest` and keys of `config`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from fsarchive import braces, names, units
from fsarchive.errors import UsageError, option
from fsarchive.options import Help
from fsarchive.schema import Level

MAX_FIXED_CHUNK = 256 << 20


def _chunk_size(size: int | str) -> int | str:
    """The word "auto" stays, as it asks for another content level than 0 does."""
    if size == "auto":
        return size
    if units.parse_size(size) > MAX_FIXED_CHUNK:
        raise UsageError(f"{option('chunk_size')} can be at most {units.format_size(MAX_FIXED_CHUNK)}")
    return units.parse_size(size)


def _depth(levels: int) -> int:
    if levels < 0:
        raise UsageError(f"{option('max_depth')} cannot be negative ({levels}); 0 lifts the limit")
    return levels


def patterns(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(names.typed(each) for each in ([given] if isinstance(given, str) else given) if each)


def _excludes(given: str | Iterable[str]) -> tuple[str, ...]:
    return braces.in_excludes(patterns(given))


def table_names(given: str | Iterable[str]) -> tuple[str, ...]:
    words = (word.strip().lower() for each in patterns(given) for word in each.split(","))
    return tuple(dict.fromkeys(filter(None, words)))


@dataclass(frozen=True)
class Settings:
    content: Annotated[
        Level,
        Help("Open no file (at first the default); hash possible twins; hash all; or hash and store all."),
    ] = "none"
    chunk_size: Annotated[
        int,
        Help("Store in fixed chunks of N bytes; 0 means none, auto content-defined.", "N", parse=_chunk_size),
    ] = 0  # with the level "store", 0 stands for content-defined chunks
    exclude: Annotated[
        tuple[str, ...],
        Help(
            "As in .gitignore, with braces. Replaces those remembered; '' clears.",
            "PATTERN",
            repeats=True,
            parse=_excludes,
        ),
    ] = ()
    exclude_base: str | None = None  # where inherited patterns are anchored; None: at the root
    max_depth: Annotated[int, Help("Record only N levels; 0 means all.", "N", parse=_depth)] = 0
    only: Annotated[Literal["files", "folders", "both"], Help("Record only files, or only folders.")] = "both"
    host_exclude: tuple[str, ...] = ()  # those in the host's configuration at the last scan
    one_file_system: Annotated[bool, Help("Do not enter other mounts.", short="-x")] = False
    xattrs: Annotated[bool, Help("Record ACLs and extended attributes.")] = False
    ignore_inodes: Annotated[bool, Help("Do not count a new inode or ctime as a change.")] = False
    snapshots: Annotated[bool, Help("Enter .snapshot, .zfs and the like.")] = False
    recall: Annotated[bool, Help("Read offline files, which recalls them.")] = False
    derive: Annotated[
        tuple[str, ...],
        Help(
            "Keep this derived table fresh, such as format. Replaces those remembered; '' clears.",
            "NAME",
            repeats=True,
            parse=table_names,
        ),
    ] = ()
    no_acls: bool = False  # the admin's word that what a listing describes has no ACLs
