"""Several archives as one."""

from collections.abc import Sequence

from fsarchive.api import Archive
from fsarchive.errors import UsageError
from fsarchive.views.union import UnionStore


class Union(Archive):
    def __init__(self, archives: Sequence[Archive]) -> None:
        if not archives:
            raise UsageError("a union needs at least one archive")
        self._store = UnionStore([(archive._store, archive.auths) for archive in archives])
        self.path, self._guest = self._store.path, any(archive._guest for archive in archives)
        self._auths, self._has_all_auths = (
            frozenset[str]().union(*(archive.auths for archive in archives)),
            False,
        )
        self._account = archives[0]._account
        if any(archive._account != self._account for archive in archives):
            raise UsageError("the archives of a union must all be opened as the same user")
        self._store.head()
