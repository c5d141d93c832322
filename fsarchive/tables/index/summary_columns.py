"""The columns by which entries can be grouped, and which of them a summary already groups by."""

# Each with its SQL over stored entries.
EXPRESSIONS = {
    name: name
    for name in ("kind", "uid", "gid", "owner", "group_name", "storage_class", "valid_from", "valid_to")
} | {
    "ext": "ext_of(name, kind)",
    "is_library": "contains(name, '.so.')",  # such a name has its version after its extension
    "used_day": "day_of(used)",
    "mtime_day": "day_of(mtime)",
    "atime_day": "day_of(atime)",
    "ctime_day": "day_of(ctime)",
    "checked_day": "day_of(checked_at)",
}

# Null means the latest scan that covered the path. That can change while the part stays the same.
IN_SUMMARY = EXPRESSIONS | {
    "checked_day": "day_of(last_seen)",
    "used_day": "day_of(greatest(atime, mtime))",
    "valid_to": "null::timestamptz",
}

_ALWAYS = ("kind", "uid", "gid", "owner", "group_name", "storage_class", "checked_day")
# All of these together would have nearly as many rows as the entries.
DETAILS = {
    "plain": _ALWAYS,
    "type": (*_ALWAYS, "ext", "is_library"),
    "used": (*_ALWAYS, "used_day"),
    "modified": (*_ALWAYS, "mtime_day"),
    "recorded": (*_ALWAYS, "valid_from"),
}
# Two more details: a row for each anchor, and one for each entry that may be a hard link.
ANCHORS, LINKS = "anchors", "links"
# An imported listing may have inodes but no link counts.
MAY_BE_LINK = "(kind <> 'dir' and inode is not null and coalesce(nlink, 2) > 1)"
# Size and mtime distinguish a reused inode in rows that an older scan left.
SAME_FILE = "device, inode, size, mtime"
