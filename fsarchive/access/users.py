"""The users of `fsarchive serve`. Only a hash of each token is kept, in a folder that is never shared."""

import hashlib
import secrets
from typing import NamedTuple

import msgspec

from fsarchive import names, sql, times
from fsarchive.errors import AccessError, NotFoundError, UsageError, option
from fsarchive.permissions.accounts import Account
from fsarchive.repository.store import Store
from fsarchive.writing import private

_LISTED = {
    "name": "VARCHAR",
    "view": "VARCHAR",
    "hosts": "VARCHAR[]",
    "auths": "VARCHAR[]",
    "added_at": "TIMESTAMPTZ",
}


class User(msgspec.Struct):
    auths: list[str] = []
    as_user: str | None = None
    hosts: list[str] = []  # besides the serving machine's own
    is_steward: bool = False
    token_sha256: str = ""
    added_at: int = 0

    def account(self, name: str) -> Account | None:
        """Looked up anew each time, as groups change. A steward has none."""
        if self.is_steward:
            return None
        is_numbers = self.as_user and ":" in self.as_user
        return (Account.of if is_numbers else Account.named)(self.as_user or name, self.hosts)


class Login(NamedTuple):
    name: str
    auths: frozenset[str]
    account: Account | None


def add(store: Store, name: str, user: User) -> str:
    if not name or names.printable(name) != name:
        raise UsageError("a user's name must not be empty, or hold control characters")
    if user.is_steward and (user.as_user is not None or user.hosts):
        raise UsageError(
            f"{option('all', True)} shows every host and owner, "
            f"so it cannot go with {option('as_user')} or {option('as_hosts')}"
        )
    user.as_user = None if user.as_user is None else Account.of(user.as_user).name
    token = secrets.token_hex(24)
    user.token_sha256, user.added_at = _hashed(token), times.now()
    with private.editing(store, "users") as users:
        if name in users:
            raise UsageError(f"there is a user {name} already; remove it first to issue a new token")
        users[name] = msgspec.to_builtins(user)
    return token


def remove(store: Store, name: str) -> None:
    with private.editing(store, "users") as users:
        if not users.pop(name, None):
            raise NotFoundError(f"there is no user {name}; `fsarchive users list` shows them")


def listed(store: Store) -> str:
    def view(name: str, user: User) -> str:
        return (
            account.description
            if (account := user.account(name))
            else "a steward, who sees all that is unlabelled"
        )

    users = sorted(_all(store).items())
    return "from " + sql.rows(
        _LISTED,
        (msgspec.to_builtins(user) | {"name": name, "view": view(name, user)} for name, user in users),
    )


def with_token(store: Store, token: str) -> Login | None:
    """Read anew each time, so that a removal takes effect at once."""
    hashed = _hashed(token)
    for name, user in _all(store).items():
        if secrets.compare_digest(user.token_sha256, hashed):
            return Login(name, frozenset(user.auths), user.account(name))
    return None


def named(store: Store, name: str) -> Login:
    """The user whom a login proxy has named. A faulty proxy must not make anyone root, so only root has to be added."""
    if user := _all(store).get(name):
        return Login(name, frozenset(user.auths), user.account(name))
    account = Account.named(name)
    if account.uid == 0:
        raise AccessError(
            f"the login {name} would see everything; to allow that, run `fsarchive users add {name}`"
        )
    return Login(name, frozenset(), account)


def _all(store: Store) -> dict[str, User]:
    return msgspec.convert(private.read(store, "users"), dict[str, User])


def _hashed(token: str) -> str:
    """A token is long and random, so its hash needs no salt."""
    return hashlib.sha256(token.encode("utf-8", "replace")).hexdigest()
