"""Telling the admin where a view shows its user less than the disks do."""

from collections.abc import Iterator

from fsarchive.errors import option
from fsarchive.units import counted
from fsarchive.views.state import State


def needless_limits(view: State, hosts: list[str]) -> Iterator[str]:
    """Notes on what a user's view hides although the disk's permissions may allow it."""
    assert view.user
    if others := [host for host in hosts if host not in view.user.hosts]:
        yield (
            f"The view leaves out the other hosts, such as {others[0]}. "
            f"Where uids are the same, add {option('as_hosts', others[0])}."
        )
    if dropped := sorted({"uid", "gid", "mode", "acl"} & view.columns.dropped):
        yield f"The view shows at most what its user owns, as the archive has dropped the column {dropped[0]}."
    elif unknown := view.user.unknown_rights:
        yield (
            f"Only the owner passes where the permissions are not known: {counted(len(unknown), 'folder')}, such as "
            f"{unknown[0]}. A new scan records those of a disk, and a listing with modes needs `import --no-acls`. "
            "For an NFSv4 ACL or a bucket, give people an export, or `users add --all`."
        )
