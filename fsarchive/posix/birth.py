"""When a file or folder was made, which tells it from an earlier one with the same inode."""

import ctypes
import os
import struct
import sys

_statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
_FLAGS = 0x100 | 0x800 | 0x4000  # AT_SYMLINK_NOFOLLOW, AT_NO_AUTOMOUNT, AT_STATX_DONT_SYNC
_STATX_INO, _STATX_BTIME = 0x100, 0x800
_Reply = ctypes.c_char * 256
_MASK_INODE_AND_BIRTH = struct.Struct("I28xQ40xqI")


def born_at(folder: int, name: bytes, status: os.stat_result) -> int:
    """In milliseconds, for a name in an open folder that has just given this status; 0 if it is not known."""
    if _statx is None:
        return _milliseconds(*divmod(int(getattr(status, "st_birthtime", 0) * 10**9), 10**9))
    reply = _Reply()
    _statx(folder, name, _FLAGS, _STATX_INO | _STATX_BTIME, reply)
    mask, inode, seconds, nanos = _MASK_INODE_AND_BIRTH.unpack_from(reply)
    return _milliseconds(seconds, nanos) if mask & _STATX_BTIME and inode == status.st_ino else 0


def _milliseconds(seconds: int, nanos: int) -> int:
    """Some file systems give 0, -1 or nonsense for "none"."""
    return seconds * 1000 + nanos // 10**6 if 0 < seconds < 1 << 37 else 0
