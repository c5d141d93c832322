"""Exchanging records with other archives, and opening them to other people."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fsarchive import labels
from fsarchive.access import users
from fsarchive.api.base import Base
from fsarchive.errors import UsageError, option
from fsarchive.output import formats
from fsarchive.output.result import Result
from fsarchive.query.moments import When
from fsarchive.query.places import Typed
from fsarchive.storage.location import Location, archive_path, bucket_url
from fsarchive.targets import local_path
from fsarchive.views.visible import for_bucket

if TYPE_CHECKING:
    from fsarchive.transfer.merge import Merged


class Sharing(Base):
    def merge(
        self,
        other: Base | str | os.PathLike[str],
        *,
        host: str | list[str] | None = None,
        no_content: bool = False,
        take_labels: bool = False,
        yes: bool = False,
        quiet: bool = False,
    ) -> Merged:
        """Bring in what another archive has and this one lacks. `host` takes a host under a new name: "OLD=NEW".

        `yes` accepts sources that show a shared archive's group more than the disks do.
        """
        from fsarchive.transfer.merge import merge

        if isinstance(other, Base):
            other._refuse_view("be merged, though its export can")
        path = other.path if isinstance(other, Base) else archive_path(other)
        return merge(
            self._for_writing(),
            path,
            host=host,
            content=not no_content,
            take_labels=take_labels,
            yes=yes,
            progress=not quiet,
        )

    def export(
        self,
        target: str | os.PathLike[str],
        *,
        auths: str | Iterable[str] | None = None,
        under: Typed | None = None,
        columns: str | Iterable[str] | None = None,
        no_content: bool = False,
        format: str = "archive",
        at: When | None = None,
    ) -> Location:
        """Write a new archive with only what `auths` may see.

        With `format`, write a listing instead: ncdu, md5sum or sha256sum.
        """
        reader = (
            self
            if auths is None
            else self._as(replace(self._reader, auths=labels.parse_auths(auths), has_all_auths=False))
        )
        if format != "archive":
            if columns is not None:
                raise UsageError(f"{option('columns')} is for exporting an archive; a listing has its own")
            from fsarchive.transfer.export_listing import export_listing

            state, place = reader._at(under, at)
            state = for_bucket(state) if bucket_url(target) else state
            formats.save(export_listing(state, place, format), target)
        elif at is not None:
            raise UsageError(f"an exported archive has all the history; {option('at')} is for listings")
        else:
            from fsarchive.transfer.export import export

            named = columns.split(",") if isinstance(columns, str) else columns
            export(
                *reader._at(under, None, ever=True),
                bucket_url(target) or local_path(target),
                named,
                content=not no_content,
                compression=self._store.head().manifest.compression,
            )
        return bucket_url(target) or Path(target)

    def listing(self, format: str, under: Typed | None = None, *, at: When | None = None) -> Iterator[bytes]:
        """A folder's listing, as ncdu, md5sum or sha256sum would have written it."""
        from fsarchive.transfer.export_listing import export_listing

        return export_listing(*self._at(under, at), format)

    def share(self, group: str | None = None, *, private: bool = False, yes: bool = False) -> None:
        """Let a Unix group read the unlabelled sources, or with `private` close the archive again.

        If the group would see more than it can on the disks, that needs `yes`, which accepts all present sources.
        """
        from fsarchive.writing.sharing import share

        if private == (group is not None):
            raise UsageError(f"give either a group, or {option('private', True)}")
        share(self._for_writing(), group, yes=yes)

    def columns(
        self, action: str = "list", subject: str | None = None, *, name: str | None = None, yes: bool = False
    ) -> Result:
        """`columns("secure", "[owner, uid] secure by group:audit perm:640", name="people")`, "drop" a name, or "list"."""
        from fsarchive.access import columns

        if action == "secure" and subject:
            columns.secure(self._for_writing(), columns.parse_hint(subject), name)
        elif action == "drop" and (subject := subject or name):
            columns.drop(self._for_writing(), subject, yes=yes)
        elif action != "list":
            raise UsageError("columns takes `secure HINT`, `drop NAME` or `list`")
        return Result.of(self._state(), columns.listed(self._store))

    def users(
        self,
        action: str = "list",
        name: str | None = None,
        *,
        auths: str | Iterable[str] | None = None,
        as_user: str | None = None,
        as_hosts: str | Iterable[str] = (),
        all: bool = False,
    ) -> Result | str:
        """`users("add", name)` returns a token for `serve`, this once. "remove" and "list" return the users.

        The token gives the view of the Unix account of that name, or of `as_user`; or with `all`, all that is unlabelled.
        """
        self._refuse_view("manage users")
        if action == "add" and name:
            hosts = [as_hosts] if isinstance(as_hosts, str) else list(as_hosts)
            user = users.User(sorted(labels.parse_auths(auths)), as_user, hosts, all)
            return users.add(self._for_writing(), name, user)
        if action == "remove" and name:
            users.remove(self._for_writing(), name)
        elif action != "list":
            raise UsageError("users takes `add NAME`, `remove NAME` or `list`")
        return Result.of(self._state(), users.listed(self._store))
