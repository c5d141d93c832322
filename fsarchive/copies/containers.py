"""Copies that last only as long as something else does: a zip file, a disk image, or a folder that holds them."""

import os
from collections.abc import Iterator

from fsarchive import names
from fsarchive.copies import servers
from fsarchive.mounted import Disks, Position, is_zip_here, zip_file, zip_volume
from fsarchive.posix import mounts
from fsarchive.posix.spelling import true_path
from fsarchive.query.places import Place, concerned
from fsarchive.repository.catalog import Source
from fsarchive.tables import spans
from fsarchive.views.state import State

_GONE, _CHANGED = "its zip file is gone", "its zip file has changed since the scan"


def zip_doubt(state: State, disks: Disks | None, source: Source) -> str | None:
    """Why a zip file's record is in doubt.

    This looks at the file if it is reachable, else at later scans of its folder.
    """
    host, path = zip_file(source)
    if disks and is_zip_here(disks, source):
        try:
            return _CHANGED if os.stat(names.decode(path)).st_mtime_ns // 1000 > source.scanned_at else None
        except OSError:
            return _GONE

    def has_seen_it_since(other: Source) -> bool:
        volume = other.mounts.get(names.nearest(path, other.mounts) or "")
        is_there = other.url == host if host else other.is_disk and volume == zip_volume(source)
        seen = state.checked.at(other, path) if names.within(path, other.root) else 0
        return is_there and seen > source.scanned_at

    if not (later := state.narrowed(has_seen_it_since)).sources:
        return None
    [(count, changed)] = later.fetch(
        f"select count(*), epoch_us(max(mtime)) from {later.stored(spans.only(path))} where kind = 'file'"
    )
    return _GONE if not count else _CHANGED if (changed or 0) > source.scanned_at else None


def lost_volumes(disks: Disks, source: Source) -> Iterator[tuple[str, str]]:
    """The volumes that are gone for good rather than just offline, each with the reason."""
    for point, volume in source.mounts.items() if disks.is_mine(source) else ():
        backing = source.backing.get(volume or "")
        top = max(point, source.root, key=len)
        if not backing or disks.real_path(source, top) or disks.has_volume(source, top):
            continue
        if backing == mounts.MEMORY:
            yield volume or "", "it was held in memory, which is no longer mounted"
        elif not os.path.exists(names.decode(backing)):
            yield volume or "", "the file that held its disk is gone"
        elif backing in map(mounts.image_of, disks.table.values()):
            yield volume or "", "the file that held its disk holds another now"


def dependent_parts(state: State, disks: Disks | None, a: Place, b: Place) -> Iterator[tuple[str, str]]:
    """The paths in B that would be lost if A were deleted, each with the reason."""
    homes = [position for _, position in _positions(disks, state, a)] if disks else []
    tops = [max(a.path, source.mount_point, key=len) for source in concerned(state, a).sources]

    def is_in_a(position: Position) -> bool:
        return any(map(position.within, homes))

    for source in (s for s in concerned(state, b).sources if s.is_zip):
        host, path = zip_file(source)
        a_is_there = any(s.url == host if host else s.is_disk for s in concerned(state, a).sources)
        if (a_is_there and names.nearest(path, tops)) or (
            disks and not host and is_in_a(disks.position(path))
        ):
            yield source.root, "its zip file lies in A"
    machines = {source.machine or source.host for source in concerned(state, a).sources}
    for source in (s for s in concerned(state, b).sources if (s.machine or s.host) in machines):
        for point, volume in source.mounts.items():
            image = source.backing.get(volume or "", mounts.MEMORY)
            if image != mounts.MEMORY and (
                names.nearest(image, tops) or (disks and is_in_a(disks.position(image)))
            ):
                yield point, "the file that holds its disk lies in A"
    if not disks:
        return
    for path, position in _positions(disks, state, b):
        if is_in_a(position):
            yield path, "it lies in A"
        for image in _images(disks, position):
            if not os.path.exists(names.decode(image)):
                yield path, "the file that holds its disk is gone"
            elif is_in_a(disks.position(image)):
                yield path, "the file that holds its disk lies in A"


def is_on_deleted_image(disks: Disks, path: str) -> bool:
    return not all(os.path.exists(names.decode(image)) for image in _images(disks, disks.position(path)))


def _positions(disks: Disks, state: State, place: Place) -> Iterator[tuple[str, Position]]:
    """Where a place, and each mount in it, lies on this machine."""
    for source in concerned(state, place).sources:
        top = max(source.root, place.path, key=len)
        # A listing, or a server that is this machine, may show one of our own folders through a link.
        if source.is_imported or servers.is_this_machine(source):
            real = names.encode(true_path(names.decode(top))) if os.path.exists(names.decode(top)) else None
        else:
            real = disks.real_path(source, top)
        if real and not (real == "/" and not source.is_disk):
            for point in {real, *(point for point in disks.table if names.within(point, real))}:
                yield names.rebased(point, real, top), disks.position(point)


def _images(disks: Disks, position: Position) -> Iterator[str]:
    """The image file that holds a file system, the one that holds that file, and so on."""
    mount = next(mount for mount in disks.table.values() if position.device in (mount.device, mount.path))
    seen = set()
    while (image := mounts.image_of(mount)) and image not in seen:
        seen.add(image)
        yield image
        mount = disks.holder(image)
