"""The passphrases of an encrypted archive."""

import os
from typing import Annotated, Literal

from fsarchive import sql
from fsarchive.api.base import Base
from fsarchive.errors import ConfirmationError, UsageError, option, system_errors
from fsarchive.options import Help, takes_options
from fsarchive.output.result import Result
from fsarchive.repository.store import Store, is_encrypted
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.location import archive_path

_LISTED = {"id": "INTEGER", "created_at": "TIMESTAMPTZ", "in_use": "BOOLEAN"}


class Keys(Base):
    @takes_options
    def key(
        self,
        action: Annotated[Literal["create", "add", "list", "remove"], Help("What to do.")] = "list",
        id: Annotated[int | None, Help("The key to remove.")] = None,
        *,
        new_passphrase: str | None = None,
        yes: Annotated[bool, Help("Remove even the key whose passphrase you gave.", short="-y")] = False,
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
                if not yes and len(keys := files.intact()) > 1 and keys.get(id) == unlocked.by:
                    raise ConfirmationError(
                        f"key {id} is the one whose passphrase you gave, so nothing shows that you have another. "
                        f"Give the passphrase of a key that stays; or to go on, add {option('yes', True)}"
                    )
                files.remove(id)
                note = f"Removed key {id}."
            keys = files.intact()
        rows = ({"id": n, "created_at": k.created_at, "in_use": k == unlocked.by} for n, k in keys.items())
        return Result.of(self._state(), f"from {sql.rows(_LISTED, rows)}", explain=lambda _: note)


def create(path: str | os.PathLike[str] | None) -> str:
    """For the command line, which has no archive to open yet. Returns what to tell the user."""
    from fsarchive.writing.creation import create_encrypted

    if is_encrypted(place := archive_path(path)):
        raise UsageError(f"{place} is an encrypted archive already")
    variables = passphrases.NEW_VARIABLE, passphrases.VARIABLE
    create_encrypted(Store(place), lambda: passphrases.new(None, *variables))
    origins = (name for each in variables for name in (each, f"{each}_FILE") if os.environ.get(name))
    return (
        f"Made a new encrypted archive at {place}, with the passphrase from {next(origins, 'the prompt')}. "
        "Keep that safe: nothing else can open it"
    )
