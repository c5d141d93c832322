def stat_folders(
    tasks: tuple[tuple[bytes, int, bytes], ...], budget: float, /
) -> tuple[bytearray, bytearray, bytearray, list[bytes | None]]:
    """Stats, names, links, and for each task begun the names still to do (None: declined)."""
