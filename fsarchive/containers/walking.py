"""Listing and hashing the members of a container, and of the containers among them."""

import hashlib
from collections.abc import Generator, Iterator
from typing import NamedTuple

from fsarchive import digests, names
from fsarchive.containers import limits, naming, tars, zips
from fsarchive.containers.limits import Budget, Damage, Refusal
from fsarchive.containers.streams import SMALL, Entry, File, InMemory, Slice, Source, Unpacked, compression
from fsarchive.content_file import ContentFile


class Member(NamedTuple):
    member: str  # the path beneath the outermost container
    kind: str
    size: int | None
    mtime: int | None = None  # microseconds
    mode: int | None = None
    uid: int | None = None
    gid: int | None = None
    owner: str | None = None
    group_name: str | None = None
    link_target: str | None = None
    sha256: str | None = None
    sparse_digest: str | None = None
    format: str | None = None
    problem: str | None = None  # why it has no hash; or, with a format, why its list is incomplete
    route: str = ""  # for `Cursor.open`


class _Within(NamedTuple):
    """What the paths and routes of a container's members start with."""

    path: str
    route: str
    nesting: int
    budget: Budget


def walk(file: ContentFile) -> Iterator[Member]:
    """Each container comes after its members, so the file's own row is last. Other files have no rows.

    Damage becomes a `problem`. If a container's is `CORRUPT`, the hashes of its members prove nothing.
    """
    source = File(file, file.size)
    format = _format(source.read(0, tars.RECORD))
    try:
        if not format and not zips.find_directory(source):  # as a self-extracting one has
            return
    except Damage:
        pass
    budget = Budget(file.size)
    format, problem = yield from _container(source, format or "zip", ".", _Within("", "", 0, budget))
    yield Member("", "file", file.size, format=format, problem=problem or budget.refusal)


def _format(head: bytes) -> str | None:
    if tars.is_tar(head):
        return "tar"
    return "zip" if head.startswith(zips.SIGNATURES) else compression(head)


def _container(
    source: Source, format: str, name: str, within: _Within
) -> Generator[Member, None, tuple[str, str | None]]:
    """Yields its members, and returns its whole format and its problem. `name` is for a lone member."""
    damage = unread = None
    try:
        if within.nesting >= limits.MAX_NESTING:
            raise Refusal(f"containers are nested more than {limits.MAX_NESTING} deep")
        format, entries = _entries(source, format, name, within.budget)
        for entry in entries:
            within.budget.add_member(within.path + entry.name, is_inner=within.nesting > 0)
            unread = unread or entry.problem
            if damage and entry.data:
                entry = entry._replace(data=None, problem="it comes after damage")
            try:
                member, data = _read(entry, within)
            except Damage as error:
                yield _member(entry._replace(problem=str(error)), within)
                if isinstance(error, Refusal) or format != "zip":  # only a zip file can list the rest
                    raise
                damage = str(error)
                continue
            if data:
                member = yield from _look_into(member, data, within)
            yield member
    except Damage as error:
        damage = damage or str(error)
        if isinstance(error, Refusal):
            within.budget.refusal = within.budget.refusal or str(error)
    return format, damage or (unread and f"not every member can be read: {unread}")


def _entries(source: Source, format: str, name: str, budget: Budget) -> tuple[str, Iterator[Entry]]:
    if format == "zip":
        return format, zips.entries(source, budget)
    if format == "tar":
        return format, tars.entries(source)
    unpacked = Unpacked(source, format, budget)
    if tars.is_tar(unpacked.read(0, tars.RECORD)):
        return f"tar.{format}", _compressed_tar(unpacked)
    return format, iter([Entry(name, "file", None, (None,) * 6, None, "c", unpacked)])


def _compressed_tar(unpacked: Unpacked) -> Iterator[Entry]:
    try:
        yield from tars.entries(unpacked)
    except Damage as error:
        if isinstance(error, Refusal) or unpacked.has_failed:
            raise
        try:  # A bad header may be the first sign of damage that began earlier.
            unpacked.check_rest()
        except Damage:
            raise Damage(limits.CORRUPT) from None
        raise


def _member(entry: Entry, within: _Within, sha256: str | None = None, sparse: str | None = None) -> Member:
    name, kind, size, attributes, target, route, _, problem = entry
    if kind == "hardlink":
        target = f"{within.path}{target}"
    path, route = within.path + name, within.route + route
    return Member(path, kind, size, *attributes, target, sha256, sparse, None, problem, route)


def _read(entry: Entry, within: _Within) -> tuple[Member, tuple[Source, str] | None]:
    """The member; and its bytes and format, if it is a container."""
    data = entry.data
    if not data:
        return _member(entry, within), None
    if entry.kind == "symlink":
        target = names.encode(data.read(0, data.size).partition(b"\0")[0])
        return _member(entry._replace(link_target=target), within), None
    if isinstance(data, tars.Sparse):
        return _member(entry, within, *_hash_sparse(data, within.budget)), None
    first = data.read(0, SMALL)
    hasher, size = hashlib.sha256(first), len(first)
    if size == SMALL:
        for block in data.blocks(size):
            hasher.update(block)
            size += len(block)
    if entry.size is None:
        entry = entry._replace(size=size, route=f"c{size}")
    member = _member(entry, within, hasher.hexdigest())
    if not naming.is_worth_opening(entry.name) or not (format := _format(first[: tars.RECORD])):
        return member, None
    return member, (InMemory(first, data.layers) if size <= SMALL else Slice(data, 0, size), format)


def _hash_sparse(data: Source, budget: Budget) -> tuple[str | None, str | None]:
    extents = data.extents()
    hasher = digests.hasher_for(extents, data.size, {}, md5=False)
    if isinstance(hasher, digests.Hasher):  # which is fed the zeros
        budget.spend((data.size - sum(end - start for start, end in extents)) // limits.HOLES_PER_BYTE)
    found = digests.digest(digests.blocks(data, extents), hasher)
    return found.sha256, found.sparse_digest


def _look_into(member: Member, data: tuple[Source, str], within: _Within) -> Generator[Member, None, Member]:
    name = naming.unpacked_name(member.member.rpartition("/")[2])
    inner = _Within(f"{member.member}/", f"{member.route}/", within.nesting + 1, within.budget)
    format, problem = yield from _container(*data, "data" if name == "." else name, inner)
    return member._replace(format=format, problem=problem)
