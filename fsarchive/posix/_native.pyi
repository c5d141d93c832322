def stat_folders(
    tasks: tuple[tuple[bytes, int, bytes], ...], budget: float, file_acls: bool, /
) -> tuple[bytearray, bytearray, bytearray, list[bytes | None], int]:
    """Stats, names, links, and for each task begun the names still to do (None: declined)."""

def read_files(
    files: tuple[tuple[bytes, bytes, int], ...], settled: int, /
) -> tuple[bytearray, bytearray, bytes]:
    """The stats and names of those that were read, and a buffer with room for each file in turn.

    A file is its folder, name and size. It is declined unless its ctime is before the second `settled`.
    """

def write_files(root: int, files: tuple[tuple[object, ...] | None, ...], overwrite: bool, /) -> list[bool]:
    """Which were placed. A file is its folder, name, draft's name, data, mode, uid, gid, and two times as s and ns."""
