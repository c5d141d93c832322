"""Extended attributes, the POSIX ACLs that Linux keeps in them, and the marks of offline files."""

import errno
import os
import re
import struct
import sys

from fsarchive import names
from fsarchive.errors import UsageError

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
# The first is only for auditing, and `system.nfs4_acl` has the entries of the second too. Many servers refuse both.
_NEEDLESS = ("system.nfs4_sacl", "system.nfs4_dacl")
_ACL_VERSION = struct.pack("<I", 2)
_ACL_ENTRY = struct.Struct("<HHI")
_ACL_TAGS = {1: "user", 2: "user", 4: "group", 8: "group", 16: "mask", 32: "other"}
_NAMED_TAGS = (2, 8)
_SF_DATALESS = 0x40000000
# File systems that move files to tape or a cloud, and leave a stub with no blocks.
_TIERED = frozenset({"lustre", "gpfs", "cifs", "smb3"})


def require_xattrs() -> None:
    if sys.platform != "linux":
        raise UsageError("ACLs and extended attributes are recorded on Linux only")


def read_xattrs(folder: int, name: bytes, prefix: str = "") -> dict[str, bytes]:
    path = b"/proc/self/fd/%d/%s" % (
        folder,
        name,
    )  # there is no getxattrat, and the full path may be too long
    try:
        keys = sorted(key for key in os.listxattr(path, follow_symlinks=False) if key.startswith(prefix))
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise
    found = {}
    for key in keys:
        try:
            found[names.encode(os.fsencode(key))] = os.getxattr(path, key, follow_symlinks=False)
        except OSError:
            # Without any other attribute that is listed, it is not known who has access.
            if key not in _NEEDLESS:
                raise
    return found


def acl_text(xattrs: dict[str, bytes]) -> str | None:
    """The ACL as `getfacl --numeric` words it, with commas between the entries."""
    entries = [
        f"{prefix}{_ACL_TAGS[tag]}:{who if tag in _NAMED_TAGS else ''}:"
        + "".join(letter if bits & bit else "-" for letter, bit in zip("rwx", (4, 2, 1), strict=True))
        for key, prefix in ((ACCESS_ACL, ""), (DEFAULT_ACL, "default:"))
        for tag, bits, who in _ACL_ENTRY.iter_unpack(xattrs.get(key, b"")[4:])
    ]
    return ",".join(entries) or None


def has_acl(xattrs: dict[str, bytes]) -> bool:
    """Whether more than the mode decides. An NFSv4 ACL that names nobody only mirrors the mode."""
    if (nfs4 := xattrs.get("system.nfs4_acl")) is not None:
        who = re.findall(rb"\0\0\0(?:\x06OWNER@|\x06GROUP@|\x09EVERYONE@)", nfs4)
        return len(who) != int.from_bytes(nfs4[:4])
    return any(key.startswith("system.") and "acl" in key for key in xattrs)


def read_acls(folder: int, name: bytes) -> dict[str, bytes]:
    return read_xattrs(folder, name, "system.")


def without_acls(xattrs: dict[str, bytes]) -> dict[str, bytes]:
    return {key: value for key, value in xattrs.items() if key not in (ACCESS_ACL, DEFAULT_ACL)}


def acl_xattrs(text: str) -> dict[str, bytes]:
    """The reverse of `acl_text`; nothing for an ACL of another kind, such as Azure's."""
    found: dict[str, bytes] = {}
    for entry in text.split(","):
        if not (
            match := re.fullmatch(r"(default:)?(user|group|mask|other):(\d{0,10}):([r-][w-][x-])", entry)
        ):
            return {}
        default, kind, who, letters = match.groups()
        tag = (max if who else min)(tag for tag, name in _ACL_TAGS.items() if name == kind)
        bits = sum(bit for letter, bit in zip(letters, (4, 2, 1), strict=True) if letter != "-")
        key = DEFAULT_ACL if default else ACCESS_ACL
        found[key] = found.get(key, _ACL_VERSION) + _ACL_ENTRY.pack(tag, bits, int(who or -1) % 2**32)
    return found


def is_offline(status: os.stat_result, file_system: str) -> bool:
    """Whether reading the file would recall it. A small file with no blocks may live in its inode."""
    stub = file_system in _TIERED and status.st_blocks == 0 and status.st_size > 4096
    # Lustre claims one block for a released file of any size, lest tar take it for a hole.
    released = file_system == "lustre" and status.st_blocks == 1 and status.st_size > 0
    return stub or released or bool(getattr(status, "st_flags", 0) & _SF_DATALESS)
