"""The folders of one state, read in batches and kept in bounded memory.

A query takes tens of milliseconds however small its answer, so one query reads many small folders with all that
is beneath them. A large folder is read in pages.
"""

from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from fsarchive import names, sql
from fsarchive.contents.reader import Piece
from fsarchive.errors import NotFoundError
from fsarchive.query.stored import LINKED_FILE
from fsarchive.tables import spans
from fsarchive.tables.spans import Range, Span
from fsarchive.views.directories import folder_totals
from fsarchive.views.state import State

BATCH, KEPT = 20_000, 500_000  # entries
_LONGEST_NAME = 1024  # bytes; the kernel fails a whole listing that has a longer one


class Node(NamedTuple):
    parent: str
    name: str
    kind: str
    mode: int | None
    size: int | None
    allocated: int | None
    nlink: int | None
    uid: int | None
    gid: int | None
    number: int  # its inode number in the mount
    mtime: int | None
    mtime_ns: int | None
    ctime: int | None
    ctime_ns: int | None
    atime: int | None
    link_target: str | None
    acl: str | None
    xattrs: dict[str, bytes] | None
    digest: str | None
    content_flag: str | None
    may_read: bool
    is_complete: bool
    children: int | None
    descendants: int | None

    @property
    def path(self) -> str:
        return names.join(self.parent, self.name)


@dataclass
class Batch:
    """What one query read. Its files' pieces are looked up later, if they are opened."""

    pages: dict[tuple[str, int], dict[str, Node]]  # by folder and number
    size: int
    pieces: dict[str, list[Piece]] = field(default_factory=dict)
    lookups: int = 0

    def nodes(self) -> Iterator[Node]:
        return (node for page in self.pages.values() for node in page.values())


class NoSuchFolder(Exception):
    """The kernel may still know a folder that has since been forgotten."""


class Folders:
    """Paths are as they are stored. It is for one thread."""

    def __init__(self, state: State, top: str, tell: Callable[[str], None]) -> None:
        self._state, self._top, self._tell = state, top, tell
        self._batches = OrderedDict[int, Batch]()  # by id, the last used last
        self._holders: dict[tuple[str, int], Batch] = {}  # by page
        self._page_starts: dict[str, list[str]] = {}  # of the large folders
        if not (found := self._read(spans.only(top))):
            raise NotFoundError("the archive no longer shows the folder that was mounted")
        self._root = found[-1]

    def find(self, path: str) -> tuple[Node, Batch] | None:
        if path == self._top:
            return self._root, Batch({}, 0)
        folder, name = names.split(path)
        if not self._is_reached(folder):
            self._reach(folder)
        number = bisect_right(self._page_starts.get(folder, ()), name)
        batch = self._holder(folder, number)
        node = batch.pages[folder, number].get(name)
        return (node, batch) if node else None

    def pages(self, folder: str, first: int = 0) -> Iterator[dict[str, Node]]:
        if not self._is_reached(folder):
            self._reach(folder)
        for number in range(first, len(self._page_starts.get(folder, ())) + 1):
            yield self._holder(folder, number).pages[folder, number]

    def _holder(self, folder: str, number: int) -> Batch:
        if (folder, number) not in self._holders:
            span = _span_of_page(folder, self._page_starts[folder], number)
            self._keep(self._read(span, number), [(folder, number)])
        batch = self._holders[folder, number]
        self._batches.move_to_end(id(batch))
        return batch

    def _is_reached(self, folder: str) -> bool:
        return (folder, 0) in self._holders or folder in self._page_starts

    def _reach(self, folder: str) -> None:
        """Read a folder, or learn where its pages start. A loop, since trees may be deeper than Python's stack."""
        node, batch = self._root, Batch({}, 0)
        for step in [self._top, *names.steps(self._top, folder)]:
            if step != self._top:
                found = self.find(step)
                if not found or found[0].kind != "dir":
                    raise NoSuchFolder
                node, batch = found
            if self._is_reached(step):
                continue
            if _weight(node) > BATCH:
                self._page_starts[step] = self._split(node)
            else:
                self._read_subtrees(_neighbours(node, batch))

    def _split(self, folder: Node) -> list[str]:
        """The first names of its pages, after the first page."""
        if folder.children is not None and folder.children <= BATCH:
            return []
        rows = self._state.stored(spans.children(folder.path))
        query = f"select name from {rows} qualify row_number() over (order by name) % {BATCH} = 0"
        return sorted({name for (name,) in self._state.fetch(query)})

    def _read_subtrees(self, siblings: list[Node]) -> None:
        parent, paths = siblings[0].parent, [node.path for node in siblings]
        span = spans.beneath(paths[0])
        if len(paths) > 1:
            low, high = paths[0], max(path + "0" for path in paths)
            step = f"split_part(parent[{len(names.join(parent, '')) + 1}:], '/', 1)"
            condition = (
                f"parent >= {sql.literal(low)} and parent < {sql.literal(high)} "
                f"and {step} in ({sql.literals(node.name for node in siblings)})"
            )
            span = Span(parent, (Range((low,), (high,), condition),))
        nodes = self._read(span)
        self._keep(nodes, [(node.path, 0) for node in (*siblings, *nodes) if node.kind == "dir"])

    def _read(self, span: Span, page: int = 0) -> list[Node]:
        state = self._state
        query = sql.render(
            "mount/nodes",
            entries=state.stored(span, with_rights=True),
            directories=folder_totals(state, span),
            first=str(page * 2 * BATCH),
            linked_file=LINKED_FILE,
            may_read="may_read" if state.user else "true",
        )
        return list(map(Node._make, state.fetch(query)))

    def _keep(self, nodes: list[Node], keys: list[tuple[str, int]]) -> None:
        batch, numbers = Batch({key: {} for key in keys}, len(nodes) + 1), dict(keys)
        for folder, its in groupby(nodes, lambda node: node.parent):
            page = batch.pages.get((folder, numbers.get(folder, 0)), {})
            for node in its:
                if node.name in page or not _is_usable(node.name):
                    self._tell(f"{node.path} is left out: a file system cannot show it under that name")
                if _is_usable(node.name):
                    page[node.name] = node
        while self._batches and sum(each.size for each in self._batches.values()) + batch.size > KEPT:
            _, oldest = self._batches.popitem(last=False)
            for key in oldest.pages:
                if self._holders.get(key) is oldest:
                    del self._holders[key]
        self._batches[id(batch)] = batch
        self._holders.update(dict.fromkeys(batch.pages, batch))


def _weight(folder: Node) -> int:
    """A folder that is closed to the reader has no totals."""
    return BATCH + 1 if folder.descendants is None else folder.descendants + 1


def _neighbours(folder: Node, batch: Batch) -> list[Node]:
    """The small folders beside one that make a batch with it. They are the same from whichever one is asked for."""
    page = next((page for (parent, _), page in batch.pages.items() if parent == folder.parent), {})
    group, total = list[Node](), 0
    for node in page.values():
        if node.kind != "dir" or _weight(node) > BATCH:
            continue
        if total + _weight(node) > BATCH:
            if node.name > folder.name:
                break
            group, total = [], 0
        group.append(node)
        total += _weight(node)
    return group or [folder]


def _span_of_page(folder: str, starts: list[str], number: int) -> Span:
    first = starts[number - 1] if number else ""
    high, condition = (folder + "\0", ""), f"parent = {sql.literal(folder)} and name >= {sql.literal(first)}"
    if number < len(starts):
        high, condition = (folder, starts[number]), f"{condition} and name < {sql.literal(starts[number])}"
    return Span(folder, (Range((folder, first), high, condition),), 1)


def _is_usable(name: str) -> bool:
    """A bucket or a merged archive may hold any name."""
    is_short = len(name) <= _LONGEST_NAME // 4 or len(names.decode(name)) <= _LONGEST_NAME
    return is_short and name not in ("", ".", "..") and "/" not in name and "\0" not in name
