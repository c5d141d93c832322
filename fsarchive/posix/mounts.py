"""The mount table, and what identifies the volume behind each mount."""

import fcntl
import os
import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsarchive import names
from fsarchive.posix.opening import closing, open_folder

ARCHIVE_VIEW = "fuse.fsarchive"  # of `fsarchive mount`
PSEUDO = frozenset(
    {
        ARCHIVE_VIEW,
        *("binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs", "devfs", "devpts", "devtmpfs"),
        *("efivarfs", "fuse.lxcfs", "fusectl", "mqueue", "nfsd", "nsfs", "proc", "pstore", "rpc_pipefs"),
        *("securityfs", "selinuxfs", "sysfs", "tracefs"),
    }
)
# Their source (server and export, or pool and dataset) names the volume.
_NAMED = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "ceph", "lustre", "gpfs", "zfs", "fuse.sshfs"}
)
# They make inode numbers up, anew with each mount.
UNSTABLE_INODES = frozenset({"vfat", "msdos", "exfat", "fuseblk"})
MEMORY = "memory"
FSTAB = Path("/etc/fstab")
METACOPY = (
    "overlay:metacopy:"  # starts the volume of an overlay whose files may keep their bytes in a lower folder
)
_FS_IOC_GETFSUUID = 0x80111500  # older kernels refuse it


class Mount(NamedTuple):
    path: str
    type: str
    source: str
    device: str = ""  # MAJOR:MINOR
    top: str = "/"  # the folder of the file system that it shows, as a bind mount does
    options: str = ""


class Space(NamedTuple):
    """As `df` tells it. What is kept back for root is neither used nor free."""

    capacity: int
    used: int
    free_bytes: int
    free_inodes: int | None  # None where they are made as needed
    keeps_atime: bool = True
    read_only: bool = False


def space_of(mount: Mount) -> Space | None:
    with suppress(OSError):
        if (found := os.statvfs(names.decode(mount.path))).f_blocks:
            blocks = (found.f_blocks, found.f_blocks - found.f_bfree, found.f_bavail)
            capacity, used, free = (min(count * found.f_frsize, 2**63 - 1) for count in blocks)
            inodes = min(found.f_favail, 2**63 - 1) if found.f_files else None
            keeps_atime = "noatime" not in mount.options.split(",")
            return Space(capacity, used, free, inodes, keeps_atime, bool(found.f_flag & os.ST_RDONLY))
    return None


class Remount(NamedTuple):
    """A disk that was recorded at one mount point, and is at another now."""

    then: str = "/"
    now: str = "/"

    def real(self, path: str) -> str:
        if self.then == self.now or not names.within(path, self.then):
            return path
        return names.rebased(path, self.then, self.now)

    def recorded(self, path: str) -> str:
        return Remount(self.now, self.then).real(path)


def mount_table() -> dict[str, Mount]:
    """The mounts by path. A mount hides the earlier ones at its path."""
    if sys.platform == "linux":
        # See proc_pid_mountinfo(5). A name may hold a carriage return, which is not escaped.
        lines = (line.split(b" ") for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n")[:-1])
        found = [
            [
                *map(
                    _unescape,
                    (path, *rest[rest.index(b"-") + 1 :][:2], device, top, options + b"," + rest[-1]),
                )
            ]
            for _, _, device, top, path, options, *rest in lines
        ]
    else:
        import subprocess

        printed = subprocess.run(["/sbin/mount"], capture_output=True, check=True).stdout
        found = [[m[2], m[3], m[1]] for m in re.finditer(rb"(?m)^(.*?) on (/.*) \((\w+)[^(]*$", printed)]
    return {mount.path: mount for mount in (Mount(*map(names.encode, fields)) for fields in found)}


def configured_mount_points() -> set[str]:
    """Those of fstab(5), whether or not anything is mounted there."""
    with suppress(OSError):
        lines = (line.split() for line in FSTAB.read_bytes().splitlines())
        points = (_unescape(fields[1]) for fields in lines if fields[1:] and not fields[0].startswith(b"#"))
        return {names.encode(os.path.realpath(point)) for point in points if point.startswith(b"/")}
    return set()


def _unescape(field: bytes) -> bytes:
    return re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field)


def image_of(mount: Mount) -> str | None:
    """The file behind a loop device. The kernel adds ` (deleted)` to the path of one that is gone."""
    if match := re.match(r"/dev/(loop\d+)", os.path.realpath(mount.source)):
        with suppress(OSError):
            return names.encode(
                Path("/sys/block", match[1], "loop/backing_file").read_bytes().removesuffix(b"\n")
            )
    return None


def backing_of(mount: Mount) -> str | None:
    """What holds a file system that is not a disk of its own: `MEMORY`, or an image file."""
    return MEMORY if mount.type in ("tmpfs", "ramfs") or _is_overlay_on_tmpfs(mount) else image_of(mount)


def _is_overlay_on_tmpfs(mount: Mount) -> bool:
    """An overlay reports the capacity of its top layer. That layer's path may be relative, so it is of no use."""
    if mount.type != "overlay" or not (own := space_of(mount)):
        return False
    spaces = (space_of(other) for other in mount_table().values() if other.type == "tmpfs")
    return any(space and space.capacity == own.capacity for space in spaces)


def volume_of(mount: Mount) -> str | None:
    """The file system's UUID, or its server and export; None if the system does not tell."""
    if mount.type in _NAMED:
        return re.sub(r"^//[^/]*@", "//", mount.source)  # macOS puts the user's name in a share's
    if sys.platform != "linux" or mount.type in PSEUDO or mount.type == "autofs":
        return None
    if mount.type == "overlay" and _copies_metadata_only(mount):
        return METACOPY + mount.path
    if mount.type.startswith("fuse.") or mount.type in ("fuse", "overlay"):
        return f"{mount.type}:{mount.path}"  # a view of other disks, marked by the colon as shares are
    device = os.path.realpath(mount.source)
    for link in Path("/dev/disk/by-uuid").glob("*"):
        if os.path.realpath(link) == device:
            return link.name
    if mount.type in UNSTABLE_INODES:  # nothing else tells such disks apart
        return _probed_uuid(device)
    with suppress(OSError), closing(open_folder(names.decode(mount.path))) as folder:
        reply = fcntl.ioctl(folder, _FS_IOC_GETFSUUID, bytes(17))
        return str(uuid.UUID(bytes=reply[1:])) if any(reply[1:]) else None
    return None


def _copies_metadata_only(overlay: Mount) -> bool:
    """The option is listed only where it differs from the kernel's default."""
    if listed := re.search(r",metacopy=(on|off)\b", overlay.options):
        return listed[1] == "on"
    with suppress(OSError):
        return Path("/sys/module/overlay/parameters/metacopy").read_text().strip() == "Y"
    return False


def _probed_uuid(device: str) -> str | None:
    """For systems without udev, such as containers."""
    import subprocess

    with suppress(OSError):
        command = ["/sbin/blkid", "--probe", "--match-tag", "UUID", "--output", "value", device]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    return None
