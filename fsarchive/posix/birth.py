"""When a folder was made, which tells it from an earlier one with the same inode."""

import ctypes
import struct
import sys
from contextlib import suppress

from fsarchive.posix.opening import closing, reach_folder

_AT_EMPTY_PATH, _STATX_BTIME = 0x1000, 0x800
_STATX_SIZE, _BTIME_OFFSET = 256, 80


def born_at(folder: bytes) -> int | None:
    """In microseconds; None if the system does not tell. Only Linux is asked: elsewhere programs can set it."""
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    if statx:
        with suppress(OSError), closing(reach_folder(folder)) as descriptor:
            reply = ctypes.create_string_buffer(_STATX_SIZE)
            statx(descriptor, b"", _AT_EMPTY_PATH, _STATX_BTIME, reply)
            if struct.unpack_from("I", reply)[0] & _STATX_BTIME:
                seconds, nanos = struct.unpack_from("qI", reply, _BTIME_OFFSET)
                return int(seconds * 10**6 + nanos // 1000) or None
    return None
