"""Several archives as one."""

from collections.abc import Sequence

from fsarchive.api import Archive
from fsarchive.errors import UsageError
from fsarchive.permissions.reader import Reader
from fsarchive.views.union import UnionStore


class Union(Archive):
    def __init__(self, archives: Sequence[Archive]) -> None:
        if not archives:
            raise UsageError("a union needs at least one archive")
        self._store = UnionStore([(archive._store, archive.auths) for archive in archives])
        readers = [archive._reader for archive in archives]
        if any(reader.account != readers[0].account for reader in readers):
            raise UsageError("the archives of a union must all be opened as the same user")
        auths = frozenset(auth for archive in archives for auth in archive.auths)
        is_guest = any(reader.is_guest for reader in readers)
        self.path, self._reader = (
            self._store.path,
            Reader(auths, is_guest=is_guest, account=readers[0].account),
        )
        self._store.head()
