"""A user of a file system, and SQL for what the kernel would allow them."""

import os
import pwd
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from fsarchive import sql
from fsarchive.errors import UsageError
from fsarchive.posix import identity
from fsarchive.views.state import State

_NUMBERS = re.compile(r"(?:(.+)=)?(\d{1,10}):((?:\d{1,10},)*\d{1,10})?")
_BITS = {"r": 4, "x": 1}


@dataclass(frozen=True)
class Account:
    name: str  # as it was given
    uid: int | None = None  # None: a stranger, who owns nothing and is in no group
    gids: frozenset[int] = frozenset()
    hosts: frozenset[str] = frozenset()  # the hosts on which these ids mean this user
    holder: str = ""  # the name that a scan would record for the uid; empty if it has none

    @staticmethod
    def of(user: str, hosts: Iterable[str] = ()) -> "Account":
        """From `NAME`, `UID:GID,GID` or `NAME=UID:GID,GID`."""
        if match := _NUMBERS.fullmatch(text := re.sub(r"\s*([=:,])\s*", r"\1", user.strip())):
            uid, gids = int(match[2]), frozenset(map(int, filter(None, (match[3] or "").split(","))))
            holder = match[1] or identity.user_name(uid) or ""
            return Account(text, uid, gids, frozenset({identity.host_name(), *hosts}), holder)
        if (account := Account.named(text, hosts)).uid is None:
            raise UsageError(f"there is no Unix account '{user}'; name one, or give numbers as UID:GID,GID")
        return account

    @staticmethod
    def named(name: str, hosts: Iterable[str] = ()) -> "Account":
        """The Unix account, or a stranger if there is none."""
        everywhere = frozenset({identity.host_name(), *hosts})
        with suppress(KeyError, ValueError):
            found = pwd.getpwnam(name)
            gids = frozenset(os.getgrouplist(name, found.pw_gid))
            return Account(name, found.pw_uid, gids, everywhere, identity.user_name(found.pw_uid) or "")
        return Account(name, hosts=everywhere)

    @staticmethod
    def recorded(owner: str, uids: Mapping[str, int]) -> "Account":
        """Whoever owns files under this name or number, given their uid on each host that recorded one."""
        here = Account.named(owner)
        uid = uids.get(identity.host_name(), next(iter(uids.values()), None))
        hosts = frozenset(host for host in uids if uids[host] == uid)
        if here.uid is not None and here.uid == uid:
            return replace(here, hosts=hosts)
        return Account(owner, uid, hosts=hosts, holder="" if owner == str(uid) else owner)

    @property
    def description(self) -> str:
        if self.uid is None:
            return "a stranger, who sees what is open to everyone"
        return f"uid {self.uid}" if ":" in self.name else f"the Unix account {self.name} (uid {self.uid})"

    @property
    def owns(self) -> str:
        """For a row with `uid` and `holder`. A uid is reused, so it proves nothing under another name."""
        uid, holder = sql.literal(self.uid), sql.literal(self.holder)
        return f"coalesce(uid = {uid} and coalesce(holder = {holder}, true), false)"

    @property
    def is_in_group(self) -> str:
        """For a row with `gid`."""
        return f"coalesce(list_contains({sorted(self.gids)}::bigint[], gid), false)"

    def may(self, right: str) -> str:
        """For a row with `mode`, `uid`, `gid`, `acl` and the columns of `evidence`. The right is `r` or `x`.

        It follows acl(5). With an ACL the group bits are its mask, and Linux passes over an ACL whose mask is empty.
        """
        if self.uid == 0:
            return "true"
        named = "|".join(map(str, sorted(self.gids))) or "none"
        return sql.render(
            "permissions/may",
            bit=_BITS[right],
            owns=self.owns,
            is_in_group=self.is_in_group,
            as_user=sql.literal(f"(^|,)user:{self.uid}:"),
            in_groups=sql.literal(f"(^|,)group:({named}):"),
            letters=sql.literal({"r": "r", "x": "..x"}[right]),
        )


def is_known(state: State) -> str:
    """SQL for whether a row's mode and ACL fully describe its permissions."""
    without_acls = sql.texts([source.id for source in state.sources if source.has_no_acls])
    return (
        "(mode is not null and uid is not null and gid is not null and "
        f"case when has_acl then acl is not null else has_acl is not null or list_contains({without_acls}, source) end)"
    )


def evidence(state: State) -> str:
    """The columns `is_known` and `holder`, for versions of entries.

    `holder` is the name that an old version's uid had, or null if the uid alone decides. It is empty if a scan of
    this machine found that the uid had no account, for then no account of today was the owner.
    """
    here = [
        s.id
        for s in state.on(identity.host_name()).sources
        if s.is_disk and "owner" not in state.columns.dropped
    ]
    holder = f"coalesce(owner, case when list_contains({sql.texts(here)}, source) then '' end)"
    return f"{is_known(state)} as is_known, case when valid_to is not null then {holder} end as holder"
