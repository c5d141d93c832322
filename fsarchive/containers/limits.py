"""Why a container cannot be read whole: damage, and the limits that stop a bomb."""

from os.path import commonprefix

from fsarchive.errors import ArchiveError

MAX_NESTING = 16
MAX_MEMBERS = 100_000_000
FREE_MEMBERS, MEMBERS_PER_BYTE = 1_000_000, 4  # more than that can only be one header, repeated
MAX_BYTES = 1 << 48  # of one member or stream, without holes
MAX_NAME = 16 << 10
MAX_DEPTH = 1000  # folders above a member
# Each folder that a name implies becomes a row, so very deep names may add only so much text in all.
_DEEP_NAME, _MAX_IMPLIED = 20_000, 100_000_000
MAX_HEADER = 16 << 20  # a tar member's extended headers, or its map of holes
MAX_WINDOW, MAX_INNER_WINDOW = 2 << 30, 128 << 20  # of the outermost compression, and of any within it
# One layer of compression may expand as far as it can, as a disk image of zeros does. A bomb multiplies layers.
FREE_BYTES, MAX_RATIO = 1 << 30, 1000
INNER_MEMBER_BYTES, HOLES_PER_BYTE = 2048, 64

CUT = "it is cut short, or is one part of a split file"
SPLIT = "it is one part of a split archive"
FULL_FOLDER = "it has data, but the name of a folder"
LONG_NAME = f"a name of more than {MAX_NAME:,} bytes"
# A stream's checksum comes last. So whoever gets this problem must drop the hashes of that container's members.
CORRUPT = "its compressed data is damaged, and there is no telling from where on"


class Damage(ArchiveError):
    """A container, or a member, cannot be read whole. The message says why, and is stored as its problem."""


class Refusal(Damage):
    """It is past a limit, so reading stops at once."""

    def __init__(self, what: str) -> None:
        super().__init__(f"it is past a limit: {what}")


def checked_size(size: int) -> int:
    if size > MAX_BYTES:
        raise Refusal(f"more than {MAX_BYTES >> 40} TiB of data")
    return size


class Budget:
    """The work that one outermost container may still cause."""

    def __init__(self, size: float) -> None:
        self._bytes = FREE_BYTES + MAX_RATIO * size
        self._members, self._max_members = 0, min(MAX_MEMBERS, FREE_MEMBERS + MEMBERS_PER_BYTE * size)
        self._implied, self._last_deep_path = 0, ""
        self.refusal: str | None = None  # the first, at any depth

    def spend(self, count: int) -> None:
        if count > self._bytes:
            self._bytes = 0
            raise Refusal(f"it unpacks to more than {MAX_RATIO} times the outermost file, as a zip bomb does")
        self._bytes -= count

    def add_member(self, path: str, *, is_inner: bool) -> None:
        if is_inner:
            self.spend(INNER_MEMBER_BYTES)
        self._members += 1
        if self._members > self._max_members:
            raise Refusal(f"more than {self._max_members:,} members")
        if len(path) > MAX_NAME:
            raise Refusal(LONG_NAME)
        depth = path.count("/")
        if depth > MAX_DEPTH:
            raise Refusal(f"a member lies more than {MAX_DEPTH} folders deep")
        if depth * len(path) > _DEEP_NAME:
            shared = len(commonprefix([path, self._last_deep_path]))  # noqa: RUF071
            self._implied += path.count("/", shared) * len(path)
            self._last_deep_path = path
            if self._implied > _MAX_IMPLIED:
                raise Refusal("too many members lie in very deep folders of their own")
