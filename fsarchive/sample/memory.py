"""A tree that exists only in memory, so that it can have any owners, times and sizes."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import pyarrow as pa

from fsarchive import names, schema
from fsarchive.posix.mounts import Space
from fsarchive.sources.tree import Gap, Listing, OpenFile, Task, Traits
from fsarchive.tables.parquet import arrow_schema

_SCHEMA = arrow_schema(schema.OBSERVED)
_BLOCK = 4096


@dataclass
class Node:
    path: str
    inode: int
    owner: str
    mtime: int
    size: int = _BLOCK
    data: bytes | None = None
    kind: str = "dir"
    mode: int = 0o755

    def read(self, start: int, length: int) -> bytes:
        return (self.data or b"")[start : start + length]

    def extents(self) -> list[tuple[int, int]]:
        return [(0, self.size)]

    def settle(self) -> bool:
        return True

    def has_changed(self) -> bool:
        return False


@dataclass(frozen=True)
class _Folder:
    nodes: dict[str, Node]
    path: str

    def open(self, name: str) -> AbstractContextManager[OpenFile]:
        return nullcontext(self.nodes[names.join(self.path, name)])


class MemoryTree:
    origin: str | None = None
    traits = Traits()

    def __init__(self, volume: str, users: dict[str, tuple[int, str | None]], groups: dict[str, int]) -> None:
        """`users` gives each owner's uid and group. One with no group has left, and only the uid remains."""
        self.unreadable: set[str] = set()
        self.capacity: int | None = None
        self._volume, self._users, self._groups = volume, users, groups
        self._nodes = {"/": Node("/", 2, next(iter(users)), 0)}
        self._inodes = count(1000)

    def put(self, path: str, content: bytes | int, owner: str, mtime: int, mode: int = 0o644) -> None:
        """Add or rewrite a file, from its bytes or only its size."""
        self._make_folders(path, owner, mtime)
        inode = self._nodes[path].inode if path in self._nodes else next(self._inodes)
        size, data = (content, None) if isinstance(content, int) else (len(content), content)
        self._nodes[path] = Node(path, inode, owner, mtime, size, data, "file", mode)

    def remove(self, folder: str) -> list[Node]:
        return [self._nodes.pop(path) for path in list(self._nodes) if names.within(path, folder)]

    def move(self, old: str, new: str) -> None:
        self._make_folders(new, self._nodes[old].owner, self._nodes[old].mtime)
        for node in self.remove(old):
            path = new + node.path.removeprefix(old)
            self._nodes[path] = replace(node, path=path)

    def files(self, folder: str) -> list[Node]:
        return [
            node for node in self._nodes.values() if node.kind == "file" and names.within(node.path, folder)
        ]

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        return {root: self._volume}

    def spaces(self, points: Iterable[str]) -> dict[str, Space]:
        if self.capacity is None:
            return {}
        used = sum(-(-node.size // _BLOCK) * _BLOCK for node in self._nodes.values())
        return dict.fromkeys(points, Space(self.capacity, used, self.capacity - used, None))

    def pseudo_mounts(self) -> set[str]:
        return set()

    def stat(self, path: str) -> Listing:
        return Listing(self._table([self._nodes[path]] if path in self._nodes else []))

    def folder(self, path: str) -> nullcontext[_Folder]:
        return nullcontext(_Folder(self._nodes, path))

    def describe(self, files: Sequence[OpenFile]) -> pa.Table:
        return self._table(cast(Sequence[Node], files))

    def list(self, tasks: Sequence[Task]) -> Listing:
        folders = {task.folder for task in tasks}
        readable = folders - self.unreadable
        children = [node for path, node in self._nodes.items() if names.split(path)[0] in readable]
        return Listing(
            self._table(children), [], [Gap(f, "unlisted", "Permission denied") for f in folders - readable]
        )

    def _make_folders(self, path: str, owner: str, mtime: int) -> None:
        for folder in names.ancestors(path)[1:]:
            if folder not in self._nodes:
                self._nodes[folder] = Node(folder, next(self._inodes), owner, mtime)

    def _table(self, nodes: Iterable[Node]) -> pa.Table:
        return pa.Table.from_pylist([self._row(node) for node in nodes], _SCHEMA)

    def _row(self, node: Node) -> dict[str, object]:
        (parent, name), (uid, group) = names.split(node.path), self._users[node.owner]
        return (
            {"parent": parent, "name": name, "kind": node.kind, "size": node.size, "mode": node.mode}
            | {"allocated": -(-node.size // _BLOCK) * _BLOCK, "block_size": _BLOCK, "volume": self._volume}
            | {"mtime": node.mtime, "atime": node.mtime, "ctime": node.mtime, "mtime_ns": 0, "ctime_ns": 0}
            | {
                "uid": uid,
                "owner": group and node.owner,
                "gid": self._groups[group or "lab"],
                "group_name": group or "lab",
            }
            | {"device": 2049, "inode": node.inode, "nlink": 1, "has_acl": False}
        )
