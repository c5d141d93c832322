"""A digest of what an archive answers, which is the same in every time zone."""

import hashlib
from datetime import UTC, datetime

ADDED_SINCE = (
    "from_list",
    "storage_class",
    "compartment",
    "closed",
    "last_modified",
    "last_used",
    "btime",
    "fully_scanned_at",
    "derive",
)  # release 0.2.0


def recorded_answers(arc):
    views = [
        "entries",
        "versions",
        "directories",
        "sources",
        "scans",
        "scan_errors",
        "conf",
        "dir_table",
        "data_table",
    ]
    asked = {view: arc.sql(f"from {view}") for view in views}
    asked |= {"ls": arc.ls(), "find": arc.find("keep"), "diff": arc.diff(), "owners": arc.report("owners")}
    for scan in sorted(scan for (scan,) in arc.scans().select("id").rows()):
        asked[f"du at {scan}"] = arc.du(depth=9, at=scan)
        asked[f"files at {scan}"] = arc.sql("select host, path, size, sha256, owner from files", at=scan)
    return {name: _digest(result) for name, result in asked.items()}


def _digest(result):
    result = result.select(*(name for name in result.columns if name not in ADDED_SINCE))
    rows = sorted(
        repr([v.astimezone(UTC) if isinstance(v, datetime) else v for v in row]) for row in result.rows()
    )
    return f"{len(rows)} rows, {hashlib.sha256(repr(rows).encode()).hexdigest()[:16]}"
