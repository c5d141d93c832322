"""Why a container cannot be read whole: damage, and the limits that stop a bomb."""

from fsarchive.errors import ArchiveError

MAX_NESTING = 16
MAX_MEMBERS = 100_000_000
MAX_BYTES = 1 << 48  # of one member or stream, without holes
MAX_NAME = 16 << 10
MAX_DEPTH = 1000  # folders above a member
MAX_HEADER = 16 << 20  # a tar member's extended headers, or its map of holes
MAX_WINDOW, MAX_INNER_WINDOW = 2 << 30, 128 << 20  # of the outermost compression, and of any within it
# One layer of compression may expand as far as it can, as a disk image of zeros does. A bomb multiplies layers.
FREE_BYTES, MAX_RATIO = 1 << 30, 1000
INNER_MEMBER_BYTES, HOLES_PER_BYTE = 2048, 64

CUT = "it is cut short, or is one part of a split file"
SPLIT = "it is one part of a split archive"
# A stream's checksum comes last. So whoever gets this problem must drop the hashes of that container's members.
CORRUPT = "its compressed data is damaged, and there is no telling from where on"


class Damage(ArchiveError):
    """A container, or a member, cannot be read whole. The message says why, and is stored as its problem."""


class Refusal(Damage):
    """It is past a limit, so reading stops at once."""

    def __init__(self, what: str) -> None:
        super().__init__(f"it is past a limit: {what}")


class Budget:
    """The work that one outermost container may still cause."""

    def __init__(self, size: float) -> None:
        self._bytes, self._members = FREE_BYTES + MAX_RATIO * size, MAX_MEMBERS

    def spend(self, count: int) -> None:
        if count > self._bytes:
            self._bytes = 0
            raise Refusal(f"it unpacks to more than {MAX_RATIO} times the outermost file, as a zip bomb does")
        self._bytes -= count

    def add_member(self, *, is_inner: bool) -> None:
        self._members -= 1
        if self._members < 0:
            raise Refusal(f"more than {MAX_MEMBERS:,} members")
        if is_inner:
            self.spend(INNER_MEMBER_BYTES)
