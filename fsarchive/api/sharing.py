"""Exchanging records with other archives, and opening them to other people."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from fsarchive import labels
from fsarchive.access import users
from fsarchive.api.base import Base
from fsarchive.api.common import (
    At,
    LimitUpload,
    Quiet,
    Under,
    Yes,
)
from fsarchive.errors import UsageError, option
from fsarchive.options import Help, takes_options
from fsarchive.output import formats
from fsarchive.output.result import Result
from fsarchive.storage.location import Location, archive_path, bucket_url
from fsarchive.storage.uplink import UPLINK
from fsarchive.targets import local_path
from fsarchive.views.visible import for_bucket

if TYPE_CHECKING:
    from fsarchive.transfer.merge import Merged

NoContent = Annotated[bool, Help("Leave the stored bytes out.")]


class Sharing(Base):
    @takes_options
    def merge(
        self,
        other: Annotated[Base | str | os.PathLike[str], Help("The archive to bring in; it is only read.")],
        *,
        host: Annotated[
            str | list[str] | None,
            Help("Take one of its hosts under another name, as OLD=NEW.", "[OLD=]NEW", repeats=True),
        ] = None,
        no_content: NoContent = False,
        take_labels: Annotated[bool, Help("Where a source's labels differ, take theirs.")] = False,
        yes: Annotated[
            bool, Help("Accept showing a shared archive's group more than the disks do.", short="-y")
        ] = False,
        limit_upload: LimitUpload = None,
        quiet: Quiet = False,
    ) -> "Merged":
        """Bring in what another archive has and this one lacks."""
        from fsarchive.transfer.merge import merge

        if isinstance(other, Base):
            other._refuse_view("be merged, though its export can")
            path, keyring = other.path, other._store.keyring
        else:
            path, keyring = archive_path(other), self._store.keyring.for_another_archive()
        with UPLINK.used(limit_upload, progress=not quiet):
            return merge(
                self._for_writing(),
                path,
                keyring=keyring,
                host=host,
                content=not no_content,
                take_labels=take_labels,
                yes=yes,
                progress=not quiet,
            )

    @takes_options
    def export(
        self,
        target: str | os.PathLike[str],
        *,
        auths: str | Iterable[str] | None = None,
        under: Under = None,
        columns: Annotated[
            str | Iterable[str] | None, Help("Only these columns, besides paths and kinds.", "A,B")
        ] = None,
        no_content: NoContent = False,
        format: Annotated[
            Literal["archive", "ncdu", "md5sum", "sha256sum"],
            Help("By default an archive; the others are listings."),
        ] = "archive",
        at: At = None,
        limit_upload: LimitUpload = None,
        quiet: Quiet = False,
    ) -> Location:
        """Write a new archive, or a listing, with only what `auths` may see."""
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
            with UPLINK.used(limit_upload, progress=not quiet):
                formats.save(export_listing(state, place, format), target)
        elif at is not None:
            raise UsageError(f"an exported archive has all the history; {option('at')} is for listings")
        else:
            from fsarchive.transfer.export import export

            named = columns.split(",") if isinstance(columns, str) else columns
            with UPLINK.used(limit_upload, progress=not quiet):
                export(
                    *reader._at(under, None, ever=True),
                    bucket_url(target) or local_path(target),
                    named,
                    content=not no_content,
                    compression=self._store.head().manifest.compression,
                    keyring=self._store.keyring.for_another_archive(),
                )
        return bucket_url(target) or Path(target)

    @takes_options
    def listing(self, format: str, under: Under = None, *, at: At = None) -> Iterator[bytes]:
        """A folder's listing, as ncdu, md5sum or sha256sum would have written it."""
        from fsarchive.transfer.export_listing import export_listing

        return export_listing(*self._at(under, at), format)

    @takes_options
    def share(
        self,
        group: str | None = None,
        *,
        private: Annotated[bool, Help("Close the archive again.")] = False,
        yes: Annotated[
            bool, Help("Accept that it shows more than the disks do, for all present sources.", short="-y")
        ] = False,
    ) -> None:
        """Let a Unix group read the unlabelled sources."""
        from fsarchive.writing.sharing import share

        if private == (group is not None):
            raise UsageError(f"give either a group, or {option('private', True)}")
        share(self._for_writing(), group, yes=yes)

    @takes_options
    def columns(
        self,
        action: Annotated[Literal["secure", "drop", "list"], Help("What to do.")] = "list",
        subject: Annotated[
            str | None, Help("The hint to secure by, or the group to drop.", "HINT|NAME")
        ] = None,
        *,
        name: Annotated[str | None, Help("What to call a new group.", "NAME")] = None,
        yes: Yes = False,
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

    @takes_options
    def users(
        self,
        action: Annotated[Literal["add", "remove", "list"], Help("What to do.")] = "list",
        name: Annotated[str | None, Help("The user.")] = None,
        *,
        auths: Annotated[
            str | Iterable[str] | None, Help("The auths with which the user opens labels.", "A,B")
        ] = None,
        as_user: Annotated[
            str | None, Help("Give the view of this Unix account, not of the one of that name.", "USER")
        ] = None,
        as_hosts: Annotated[
            str | Iterable[str], Help("Another host with the same uids.", "NAME", repeats=True)
        ] = (),
        all: Annotated[bool, Help("Show all that is unlabelled, whatever its permissions.")] = False,
    ) -> Result | str:
        """`users("add", name)` returns a token for `serve`, this once. "remove" and "list" return the users."""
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
