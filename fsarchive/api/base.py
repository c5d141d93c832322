"""What every method of an archive starts from: the folder, the reader and the place."""

import os
from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Annotated, Self

from fsarchive import labels, names
from fsarchive.errors import NotAnArchiveError, UsageError, option
from fsarchive.options import Help, takes_options
from fsarchive.permissions.accounts import Account
from fsarchive.permissions.reader import Reader
from fsarchive.query import hosts, moments, overview
from fsarchive.query.moments import When
from fsarchive.query.places import Place, Typed, locate
from fsarchive.repository.store import Store
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.encryption.keyring import Keyring
from fsarchive.storage.location import Location, archive_path
from fsarchive.views.state import State


class Base:
    @takes_options
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        create: bool = False,
        auths: Annotated[
            str | Iterable[str] | None,
            Help("Auths that open labelled sources.", "A,B", envvar="FSARCHIVE_AUTHS"),
        ] = None,
        columns: str | None = None,
        all_auths: Annotated[bool, Help("Open every label.")] = False,
        as_user: Annotated[
            str | None, Help("Show what NAME, or [NAME=]UID:GID,GID, may see.", "USER")
        ] = None,
        as_hosts: Annotated[
            str | Iterable[str], Help("Apply that user's view on this host too.", "NAME", repeats=True)
        ] = (),
        passphrase: str | None = None,
    ) -> None:
        self.path: Location = archive_path(path)
        hosts = [as_hosts] if isinstance(as_hosts, str) else list(as_hosts)
        if hosts and as_user is None:
            raise UsageError(
                f"{option('as_hosts')} says where the user of {option('as_user')} applies; "
                f"give {option('as_user')} too"
            )
        account = None if as_user is None else Account.of(str(as_user), hosts)
        self._reader = Reader(labels.parse_auths(auths), all_auths, account=account)
        self._store = Store(self.path, Keyring(passphrase))
        self._is_new = False
        if columns is not None:
            from fsarchive.access import columns as groups

            groups.parse_hint(columns)  # so that a bad one leaves no new archive behind
        try:
            self._store.look_at_head()
        except NotAnArchiveError:
            if not create:
                raise
            self._create(passphrase)
        if passphrase is not None and not self._store.is_encrypted:
            raise UsageError(f"{self.path} is not encrypted, though a passphrase was given")
        if create and isinstance(self.path, Path):
            from fsarchive.writing.mount_points import remember_disk_of

            remember_disk_of(self.path)
        if columns is not None:
            self._secure_once(columns)

    def __repr__(self) -> str:
        return f"<Archive {names.printable(str(self.path))}>\n{overview.sources(self._state())!r}"

    @property
    def auths(self) -> labels.Auths:
        """The auths with which this archive was opened."""
        return self._reader.auths_in(self._store.head()) if self._reader.has_all_auths else self._reader.auths

    @property
    def hosts(self) -> list[str]:
        """The names of the hosts that this reader can see."""
        return self._state().hosts

    def _create(self, passphrase: str | None) -> None:
        from fsarchive.writing.creation import create_archive, create_encrypted

        if self._store.is_encrypted:  # its maker was killed after writing the key
            create_archive(self._store)
        elif passphrase is not None:
            create_encrypted(self._store, lambda: passphrases.new(passphrase))
        elif self._store.is_remote and passphrases.is_set():
            raise UsageError(
                f"there is no archive at {self.path}, and a new one would be plain although a passphrase is set. "
                "Make it with `fsarchive key create`; or for a plain one, unset the passphrase or use `fsarchive export`"
            )
        else:
            create_archive(self._store)
        self._is_new = True

    def _secure_once(self, hint: str) -> None:
        from fsarchive.access import columns

        if (group := columns.parse_hint(hint)) not in self._store.head().manifest.groups.values():
            columns.secure(self._store, group, None)

    def _describe_new(self) -> str:
        if self._store.is_encrypted:
            return f"Made a new encrypted archive at {self.path}"
        if passphrases.is_set():
            return f"Made a new archive at {self.path}. It is not encrypted; only `fsarchive key create` makes one that is"
        return f"Made a new archive at {self.path}"

    def _state(self, at: When | None = None, of: Typed | None = None, host: str | None = None) -> State:
        """`of` and `host` say whose scans `previous` goes by."""
        state = self._reader.state(self._store.head())
        place = locate(state, of, host=host, ever=True, inside=True) if moments.is_previous(at) else None
        return moments.travel(state, at, place)

    def _for_writing(self) -> Store:
        self._refuse_view("change the archive")
        return self._store.for_writing()

    def _refuse_view(self, step: str) -> None:
        if self._reader.account:
            raise UsageError(
                "a view as a user is partial and read-only, "
                f"so it cannot {step}; leave out {option('as_user')}"
            )

    def _at(
        self,
        place: Typed | None,
        at: When | None,
        *,
        host: str | None = None,
        ever: bool = False,
        inside: bool = False,
    ) -> tuple[State, Place]:
        state = self._state(at, place, host)
        return state, locate(state, place, host=host, ever=ever, inside=inside)

    def _asked(
        self, place: Typed | None, at: When | None, *, host: str | None = None, **how: bool
    ) -> tuple[State, Place]:
        """As `_at`, for a question, in which `HOST:` means that host's disks."""
        state, found = self._at(place, at, host=host, **how)
        return state, hosts.meant(state, place, found)

    def _as(self, reader: Reader) -> Self:
        """The same archive for another reader."""
        other = copy(self)
        other._reader = reader
        return other
