"""The passphrases of an encrypted archive."""

import os
from typing import Annotated, Literal

from fsarchive import sql
from fsarchive.api.base import Base
from fsarchive.errors import UsageError, system_errors
from fsarchive.options import Help, takes_options
from fsarchive.output.result import Result
from fsarchive.repository.store import Store, is_encrypted
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.location import Location, archive_path

_LISTED = {"id": "INTEGER", "created_at": "TIMESTAMPTZ", "in_use": "BOOLEAN"}


class Keys(Base):
    @takes_options
    def key(
        self,
        action: Annotated[Literal["create", "add", "list", "remove"], Help("What to do.")] = "list",
        id: Annotated[int | None, Help("The key to remove.")] = None,
        *,
        new_passphrase: str | None = None,
    ) -> Result:
        """`key("add")` lets another passphrase open the archive, and `key("remove", id)` ends that. All return the keys.

        To make an encrypted archive, give `fsarchive.open` both `create=True` and a `passphrase`.
        """
        self._refuse_view("manage keys")
        if (action == "remove") != (id is not None) or action not in ("add", "list", "remove"):
            raise UsageError("on an archive that exists, key takes `add`, `list` or `remove ID`")
        store = self._for_writing()
        if not (files := store.keys) or not (unlocked := store.keyring.unlocked):
            raise UsageError(
                f"{self.path} is not encrypted. Run `fsarchive key create` for a new place, and merge it into that"
            )
        note = ""
        with system_errors(f"use the keys of {self.path}"):
            if action == "add":
                passphrase = passphrases.new(new_passphrase, passphrases.NEW_VARIABLE)
                note = f"Added key {files.add(unlocked.master, passphrase)}."
            if id is not None:
                files.remove(id)
                note = f"Removed key {id}."
            keys = files.intact()
        rows = ({"id": n, "created_at": k.created_at, "in_use": k == unlocked.by} for n, k in keys.items())
        return Result.of(self._state(), f"from {sql.rows(_LISTED, rows)}", explain=lambda _: note)


def create(path: str | os.PathLike[str] | None) -> Location:
    """For the command line, which has no archive to open yet."""
    from fsarchive.writing.creation import create_encrypted

    if is_encrypted(place := archive_path(path)):
        raise UsageError(f"{place} is an encrypted archive already")
    store = Store(place)
    create_encrypted(store, lambda: passphrases.new(None, passphrases.NEW_VARIABLE, passphrases.VARIABLE))
    return store.path
