"""The error for a member that its container does not give whole."""

from fsarchive import names
from fsarchive.errors import NotStoredError


class UnreadableMemberError(NotStoredError):
    """The member has no hash, so no copy of its container would help."""


def unreadable_member(place: str, problem: str | None) -> UnreadableMemberError:
    reason = names.printable(problem or "its hash is closed to this reader, or was dropped")
    return UnreadableMemberError(f"the bytes of {place} cannot be had from its container", reason)
