"""Whether reading a file changes its access time. After `chattr +A` it does not."""

import fcntl
import os
import stat
import struct
import sys

from fsarchive.posix.opening import GONE, closing, open_quietly, reach_folder

_FS_IOC_GETFLAGS, _FS_NOATIME_FL = 0x80006601 | struct.calcsize("l") << 16, 0x80


def keeps_atime(descriptor: int) -> bool:
    if sys.platform != "linux":
        return True
    try:
        [flags] = struct.unpack_from("i", fcntl.ioctl(descriptor, _FS_IOC_GETFLAGS, bytes(8)))
    except OSError:  # the file system has no such flags
        return True
    return not flags & _FS_NOATIME_FL


def may_lack_atime(path: bytes) -> bool:
    """Also true of a file that cannot be opened to ask. Other kinds are not opened, and have no such flag."""
    parent, name = os.path.split(path)
    try:
        with closing(reach_folder(parent)) as folder:
            if not stat.S_ISREG(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
                return False
            with closing(open_quietly(name, folder)) as file:
                return not keeps_atime(file)
    except OSError as error:
        return error.errno not in GONE
