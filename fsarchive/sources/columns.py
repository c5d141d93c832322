"""From the lister's flat buffers to Arrow columns, with no Python loop over the entries."""

import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fsarchive import names, times
from fsarchive.posix.lister import FIELDS, NOT_KEPT, Raw
from fsarchive.sources.tree import kind_of

Numbers = NDArray[np.int64]
_KINDS = pa.array([kind_of(code << 12) for code in range(16)])
_TIME = pa.timestamp("us", "UTC")
_ESCAPE_RANGE = b"\xf4\x8f"  # how the UTF-8 of U+10F000 and above begins


class Lookups(NamedTuple):
    user: Callable[[int], str | None]
    group: Callable[[int], str | None]
    volume: Callable[[int, str], str | None]  # of a device, given a path on it


def to_table(raw: Raw, folders: Sequence[str], lookups: Lookups) -> pa.Table:
    matrix = np.frombuffer(raw.stats, np.int64).reshape(-1, len(FIELDS))
    field: dict[str, Numbers] = {name: matrix[:, number].copy() for number, name in enumerate(FIELDS)}
    name, links = _texts(raw.names, field["name_length"]), _texts(raw.links, field["link_length"])
    kind = field["mode"] & 0o170000

    def volume(row: int) -> str | None:
        return lookups.volume(
            field["device"][row], names.join(folders[field["task"][row]], name[row].as_py())
        )

    return pa.table(
        {
            "parent": pa.array(folders, pa.string()).take(field["task"]),
            "name": name,
            "kind": _KINDS.take(kind >> 12),
            "size": field["size"],
            "allocated": field["blocks"] * 512,
            "mtime": _timestamps(field["mtime"], field["mtime_nanos"]),
            "mtime_ns": (field["mtime_nanos"] % 1000).astype(np.int16),
            "atime": _timestamps(field["atime"], field["atime_nanos"], field["atime_nanos"] == NOT_KEPT),
            "ctime": _timestamps(field["ctime"], field["ctime_nanos"]),
            "ctime_ns": (field["ctime_nanos"] % 1000).astype(np.int16),
            "btime": pa.array(field["birth"] * 1000, _TIME, mask=field["birth"] == 0),
            "mode": (field["mode"] & 0o7777).astype(np.int32),
            "uid": field["uid"],
            "gid": field["gid"],
            "owner": _by_value(field["uid"], lambda row: lookups.user(int(field["uid"][row]))),
            "group_name": _by_value(field["gid"], lambda row: lookups.group(int(field["gid"][row]))),
            "device": field["device"].view(np.uint64),
            "inode": field["inode"].view(np.uint64),
            "nlink": field["nlink"],
            "link_target": pc.if_else(kind == stat.S_IFLNK, links, pa.NULL),
            "block_size": field["block_size"],
            "volume": _by_value(field["device"], volume),
        }
    )


def may_have_acl(raw: Raw) -> NDArray[np.bool_]:
    return np.frombuffer(raw.stats, np.int64)[FIELDS.index("may_have_acl") :: len(FIELDS)].astype(bool)


def _texts(joined: bytearray, lengths: Numbers) -> pa.Array:
    """Byte strings that lie end to end, as stored text."""
    offsets = np.concatenate(([0], lengths.cumsum()), dtype=np.int32)
    raw = pa.Array.from_buffers(
        pa.binary(), len(lengths), [None, pa.py_buffer(offsets), pa.py_buffer(joined)]
    )
    if joined.isascii():
        return raw.view(pa.string())
    if _ESCAPE_RANGE not in joined:
        with suppress(pa.ArrowInvalid):
            return raw.cast(pa.string())
    return pa.array(map(names.encode, raw.to_pylist()), pa.string())


def _timestamps(seconds: Numbers, nanos: Numbers, unknown: NDArray[np.bool_] | None = None) -> pa.Array:
    clamped = seconds.clip(times.EARLIEST // times.SECOND, times.LATEST // times.SECOND)
    return pa.array(clamped * times.SECOND + nanos // 1000, _TIME, mask=unknown)


def _by_value(values: Numbers, look_up: Callable[[int], str | None]) -> pa.Array:
    """A text for each row, looked up once for each distinct value, at its first row."""
    if len(values) and values.min() == values.max():
        return pa.repeat(pa.scalar(look_up(0), pa.string()), len(values))
    _, first_rows, inverse = np.unique(values, return_index=True, return_inverse=True)
    return pa.array([look_up(row) for row in first_rows.tolist()], pa.string()).take(inverse)
