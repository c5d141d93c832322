"""The duplicates that may be handed to `rm`, checked against the disk where it is at hand."""

import os
import stat
from collections.abc import Callable, Iterator
from itertools import groupby

from fsarchive import names
from fsarchive.errors import UsageError
from fsarchive.posix import identity
from fsarchive.query.result import Result
from fsarchive.store import spans
from fsarchive.store.catalog import Source
from fsarchive.store.state import State

_RECORD = "path, size, epoch_us(mtime), epoch_us(ctime)"
Record = tuple[str, int, int, int]


def removable(
    state: State, duplicates: Result, warn: Callable[[str], None], *, folders: bool
) -> Iterator[bytes]:
    """Each path's bytes. A copy that has changed since the scan is passed over, and so is its group if it is the one to keep."""
    hosts = sorted(duplicates.where("redundant").tally("host"))
    if len(hosts) > 1:
        raise UsageError(
            f"-0 cannot mix hosts ({', '.join(hosts)}); name one as the place, such as {hosts[0]}:/"
        )
    here = [source for source in state.sources if _is_at_hand(source)]

    def is_as_scanned(host: str, path: str, *record: int) -> bool:
        owners = [source for source in here if source.host == host and names.within(path, source.root)]
        if not owners:
            return True
        query = (
            f"select {_RECORD} from {state.on(host).entries(spans.beneath(path))} where kind <> 'dir'"
            if folders
            else ""
        )
        recorded = state.fetch(query) if folders else [(path, *record)]
        fields = 3 if owners[-1].settings.ignore_inodes else 4
        try:
            return {row[:fields] for row in _live(names.decode(path))} == {row[:fields] for row in recorded}
        except OSError:
            return False

    wanted = duplicates.where("status = 'duplicate' and (keep or redundant)")
    for _, group in groupby(
        wanted.then(f'select "group", host, {_RECORD} from result').rows(), lambda row: row[0]
    ):
        kept, *others = (row[1:] for row in group)
        if not is_as_scanned(*kept):
            warn(f"Passed over the twins of {kept[1]}, which is not as it was scanned.")
            continue
        # All are looked at before any is printed: removing one name of a file changes the ctime of the others.
        sound = [is_as_scanned(*other) and not _is_same_file(kept[1], other[1]) for other in others]
        for other, is_sound in zip(others, sound, strict=True):
            if is_sound:
                yield names.decode(other[1])
            else:
                warn(f"Passed over {other[1]}, which is not as it was scanned.")


def _is_at_hand(source: Source) -> bool:
    on_this_machine = source.machine is not None and source.machine == identity.machine_id()
    return source.host == identity.host_name() or (
        on_this_machine and os.path.isdir(names.decode(source.root))
    )


def _is_same_file(first: str, second: str) -> bool:
    """As when a folder on the way has since been replaced by a link to its twin."""
    try:
        return os.path.samefile(names.decode(first), names.decode(second))
    except OSError:
        return False


def _live(path: bytes) -> Iterator[Record]:
    status = os.lstat(path)
    if stat.S_ISDIR(status.st_mode):
        for name in os.listdir(path):
            yield from _live(os.path.join(path, name))
    else:
        yield names.encode(path), status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000
