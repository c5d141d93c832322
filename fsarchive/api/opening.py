"""Opening one archive, or several as one."""

import os
import sys
from collections.abc import Iterable

from fsarchive import names
from fsarchive.api import Archive
from fsarchive.options import takes_options


@takes_options
def open(
    path: str | os.PathLike[str] | None = None,
    *,
    create: bool = False,
    auths: str | Iterable[str] | None = None,
    columns: str | None = None,
    all_auths: bool = False,
    as_user: str | None = None,
    as_hosts: str | Iterable[str] = (),
    passphrase: str | None = None,
) -> Archive:
    """Open an archive. With no path: `$FSARCHIVE`, else the one in the user's data folder.

    `create` makes it if there is none, and says so. The folder around it must exist.
    `columns` is a hint that secures columns from the start, as `Archive.columns("secure", hint)` takes it.
    `as_user`, which is "NAME" or "[NAME=]UID:GID,GID", shows only what that user could see on this host and on `as_hosts`.
    `passphrase` opens an encrypted archive, or with `create` makes one. Without it, the environment or a prompt gives it.
    """
    arc = Archive(
        path,
        create=create,
        auths=auths,
        columns=columns,
        all_auths=all_auths,
        as_user=as_user,
        as_hosts=as_hosts,
        passphrase=passphrase,
    )
    if arc._is_new:
        print(names.printable(arc._describe_new()), file=sys.stderr)
    return arc


def union(
    archives: Iterable[Archive | str | os.PathLike[str]], *, auths: str | Iterable[str] | None = None
) -> Archive:
    """Read several archives as one, without copying. An `Archive` in the list is read with its own auths."""
    from fsarchive.api.union import Union

    return Union([each if isinstance(each, Archive) else Archive(each, auths=auths) for each in archives])
