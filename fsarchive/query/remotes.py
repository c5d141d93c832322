"""Where a file lies on its server, if it was not seen there: over sshfs or SFTP, or in an imported listing."""

import posixpath
import re
from collections.abc import Iterator

from fsarchive import sql
from fsarchive.schema import IMPORTED, is_disk
from fsarchive.store.catalog import Json, Source
from fsarchive.store.state import State

# An sshfs mount's volume. One of NFS can look the same.
_MOUNT = re.compile(
    r"(?!fuse[.:]|overlay:)(?:sshfs#)?(?:[^/]*@)?(?P<server>\[[^]]+\]|[^:/]+):(?P<path>.*)", re.DOTALL
)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def any_in(state: State) -> bool:
    return any(
        source.machine == IMPORTED or (source.machine or "").startswith("sftp://") or _mounts(source)
        for source in state.sources
    )


def source_rows(state: State) -> str:
    columns = dict.fromkeys(("id", "machine", "server"), "VARCHAR") | {"is_disk": "BOOLEAN"}
    rows: Iterator[Json] = (
        {"id": s.id, "machine": s.machine, "server": _server(s), "is_disk": is_disk(s.machine)}
        for s in state.sources
    )
    return sql.rows(columns, rows)


def sshfs(state: State) -> str:
    """SQL for an entry's `server` and its `path` there, which starts with `~` if from a home. Null if not on sshfs."""
    cases = []
    for source in state.sources:
        for point, mount in _mounts(source):
            server = _server(source) if mount["server"] in _LOOPBACK else _short(mount["server"])
            top = posixpath.normpath("/" + mount["path"].lstrip("~/")).rstrip("/")
            home = "" if mount["path"].startswith("/") else "~"
            here = f"source = {sql.literal(source.id)} and volume = {sql.literal(mount[0])}"
            # Unlike NFS, sshfs tells only whole seconds.
            cases.append(
                f"when {here} and is_within(path, {sql.literal(point)}) and epoch_us(ctime) % 1000000 = 0 "
                f"then {{server: {sql.literal(server)}, "
                f"path: {sql.literal(home + top)} || path[{len(point.rstrip('/')) + 1}:]}}"
            )
    return f"case {' '.join(cases)} end" if cases else "null::struct(server varchar, path varchar)"


def _mounts(source: Source) -> list[tuple[str, re.Match[str]]]:
    """The innermost first."""
    found = ((point, _MOUNT.fullmatch(source.mounts[point] or "")) for point in sorted(source.mounts)[::-1])
    return [(point, mount) for point, mount in found if mount and not mount["path"].startswith("//")]


def _server(source: Source) -> str:
    url = re.fullmatch(r"sftp://(.+?)(?::\d+)?", source.machine or "")
    return _short(url[1] if url else source.host)


def _short(host: str) -> str:
    """A machine's name without its domain. An address or a bucket's URL stays whole."""
    return (host if re.fullmatch(r"[\d.]+|.*:.*", host) else host.partition(".")[0]).lower()
