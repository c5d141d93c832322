"""What `rclone lsjson -R` prints."""

import re

from fsarchive import sql
from fsarchive.sources.listings import tables
from fsarchive.sources.listings.files import ListingFile
from fsarchive.sources.listings.rows import Request, Rows, doubt

_COLUMNS = dict.fromkeys(("Path", "ModTime", "Tier"), "VARCHAR") | {
    "Size": "BIGINT",
    "IsDir": "BOOLEAN",
    "Hashes": "JSON",
}
_CONTROLS = {chr(0x2400 + code): chr(code) for code in range(1, 32)} | {"\u2421": "\x7f"}


def is_rclone(file: ListingFile) -> bool:
    return bool(re.match(r'\s*\[\s*(\]|\{[^\n]*"IsDir"|\{[^}]*"IsDir")', file.head))


def read(file: ListingFile, request: Request) -> Rows:
    rows = tables.from_json(file, request, _COLUMNS)
    pictures, controls = (sql.literal("".join(each)) for each in (_CONTROLS.keys(), _CONTROLS.values()))
    return Rows(
        sql.render("sources/listings/rclone", rows=rows, pictures=pictures, controls=controls),
        "item",
        maybe_unread=doubt("sources/listings/empty_folders"),
        doubtful=doubt("sources/listings/rclone_doubtful"),
    )
