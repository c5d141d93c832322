"""Who is asking. Every answer starts from the state that a `Reader` makes, so no query has to think of access."""

from dataclasses import dataclass

from fsarchive import labels
from fsarchive.permissions.accounts import Account
from fsarchive.repository.snapshot import Snapshot
from fsarchive.views.state import State
from fsarchive.views.visible import seen_with


@dataclass(frozen=True)
class Reader:
    auths: labels.Auths = frozenset()
    has_all_auths: bool = False
    is_guest: bool = False  # reads through someone else's process
    account: Account | None = None  # sees only what this user could see on the disks

    def auths_in(self, snapshot: Snapshot) -> labels.Auths:
        return self.auths | snapshot.all_auths() if self.has_all_auths else self.auths

    def state(self, snapshot: Snapshot) -> State:
        state = seen_with(snapshot, self.auths_in(snapshot), guest=self.is_guest or bool(self.account))
        if not self.account:
            return state
        from fsarchive.permissions.view import seen_by  # slow to import

        return seen_by(snapshot, state, self.account)
