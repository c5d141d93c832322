"""One file behind a URL, read from its start to its end."""

import errno
from contextlib import ExitStack

from fsarchive import names
from fsarchive.range_file import RangeFile
from fsarchive.sources.remote.base import RemoteTree
from fsarchive.sources.tree import Skipped


class Download(RangeFile):
    """Closing it closes the tree."""

    def __init__(self, tree: RemoteTree, path: str) -> None:
        parent, name = names.split(path)
        self._opened = ExitStack()
        self._opened.callback(tree.close)
        try:
            folder = self._opened.enter_context(tree.folder(parent))
            self._file = self._opened.enter_context(folder.open(name))
        except Skipped as skipped:
            self.close()
            raise _error(skipped) from None
        super().__init__(self._file.size, self._range)

    def _range(self, start: int, end: int) -> bytes | memoryview:
        try:
            data = self._file.read(start, end - start)
        except Skipped as skipped:
            raise _error(skipped) from None
        if len(data) != end - start:
            raise OSError(errno.EIO, "it changed while it was read")
        return data

    def close(self) -> None:
        self._opened.close()
        super().close()


def _error(skipped: Skipped) -> OSError:
    return OSError(errno.ENOENT if skipped.kind == "gone" else errno.EIO, skipped.message or skipped.kind)
