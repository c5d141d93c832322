"""The names of this machine and of its users and groups."""

import grp
import os
import pwd
import socket
from pathlib import Path

from fsarchive import names


def host_name() -> str:
    return os.environ.get("FSARCHIVE_HOST") or socket.gethostname()


def machine_id() -> str | None:
    """Tells apart machines of one name. Hashed, as systemd asks of programs that keep it."""
    import hmac

    try:
        secret = Path("/etc/machine-id").read_bytes().strip()
    except OSError:
        return None
    return hmac.new(secret, b"fsarchive", "sha256").hexdigest()[:32] if secret else None


def user_name(uid: int) -> str | None:
    try:
        return names.typed(pwd.getpwuid(uid).pw_name)
    except KeyError:
        return None


def group_name(gid: int) -> str | None:
    try:
        return names.typed(grp.getgrgid(gid).gr_name)
    except KeyError:
        return None
