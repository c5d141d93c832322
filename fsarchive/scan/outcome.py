"""What an ingest reports."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from fsarchive import labels, names, times
from fsarchive.errors import option
from fsarchive.units import counted, format_size

Status = Literal["ok", "partial", "failed", "interrupted", "skipped"]
SHOWN_PROBLEMS = 5

_CONTENTS = {
    "duplicates": "hashed where a file may have a twin, not stored",
    "listed": "hashes as the list gives them",
    "hash": "hashed, not stored",
    "store": "hashed and stored",
}


@dataclass(frozen=True, repr=False)
class Scan:
    """One run of ingest. Its counts include those of the sources nested in the folder, which `nested` lists."""

    id: str
    host: str
    path: str
    status: Status
    archive: str = ""
    found_at: str = ""  # where the folder is now, if the archive knows it by another place
    content: str = "none"
    visibility: str = ""
    scanned_at: datetime | None = None
    resumed: bool = False
    from_list: bool = False  # it looked only at a list of changed paths
    entries: int = 0
    files: int = 0
    size: int | None = 0  # None: the source does not tell
    added: int = 0
    changed: int = 0
    removed: int = 0
    errors: int = 0
    bytes_read: int = 0
    bytes_stored: int = 0
    corrupt: int = 0  # files that failed `verify`, and whose good bytes are not back
    skipped: Counter[str] = field(default_factory=Counter)
    # The paths of a list of changes: `looked_at`, or passed over as `outside`, `excluded` or `unknown`.
    listed: Counter[str] | None = None
    problems: tuple[str, ...] = ()  # the first few errors; `scan_errors` has all
    nested: tuple["Scan", ...] = ()
    note: str = ""
    derived: tuple[str, ...] = ()  # a line for each table that was kept fresh

    def including(self, nested: list["Scan"]) -> "Scan":
        scans = [self, *nested]
        sums = (
            "entries",
            "files",
            "added",
            "changed",
            "removed",
            "errors",
            "bytes_read",
            "bytes_stored",
            "corrupt",
        )
        counts: dict[str, Any] = {name: sum(getattr(scan, name) for scan in scans) for name in sums}
        sizes = [scan.size for scan in scans if scan.size is not None]
        return replace(
            self,
            size=sum(sizes) if sizes else None,
            **counts,
            status="ok" if all(scan.status == "ok" for scan in scans) else "partial",
            skipped=sum((scan.skipped for scan in scans), Counter[str]()),
            problems=tuple(problem for scan in scans for problem in scan.problems),
            nested=tuple(nested),
        )

    @property
    def left_out(self) -> str:
        kinds = {
            "excluded": ("excluded path", ""),
            "too-deep": ("folder", f" at {option('max_depth')}"),
            "snapshot": ("snapshot folder", f" ({option('snapshots', True)} scans them)"),
            "pseudo": ("pseudo file system", ""),
            "other-file-system": ("other file system", ""),
            "archive": ("folder", " of the archive itself"),
            "offline": ("offline file", f", not recalled ({option('recall', True)} reads them)"),
            "archived": ("archived object", ", not readable until restored in the bucket"),
        }
        words = ((count, *kinds[kind]) for kind, count in sorted(self.skipped.items()))
        return "; ".join(counted(count, noun) + advice for count, noun, advice in words)

    @property
    def still_corrupt(self) -> str:
        if not self.corrupt:
            return ""
        return (
            f"{counted(self.corrupt, 'file')} that verify found corrupt, recorded as on the disk now; "
            "`fsarchive history FILE` marks the last good version `corrupt`, and `touch` accepts the new one"
        )

    @property
    def trouble(self) -> list[str]:
        more = self.errors - len(self.problems)
        rest = (
            [f"and {more:,} more: fsarchive sql \"from scan_errors where scan = '{self.id}'\""]
            if more > 0
            else []
        )
        return [*map(names.printable, self.problems), *rest, *filter(None, [self.still_corrupt])]

    def summary(self) -> str:
        place = names.printable(f"{self.host}:{self.path}" if self.host else self.path)
        if self.status in ("failed", "skipped"):
            return f"Scan of {place} {self.status}"
        unrecorded = (
            f"not recorded ({option('content', 'hash')} or {option('content', 'store')} records them)"
        )
        contents = _CONTENTS.get(self.content, unrecorded)
        if self.content not in ("none", "listed"):
            contents += f"; {format_size(self.bytes_read)} read"
        if self.content == "store":
            contents += f", {format_size(self.bytes_stored)} added to the archive"
        began = self.scanned_at and self.resumed and times.format_time(self.scanned_at)
        lines = {
            "found at": self.found_at
            and names.printable(f"{self.found_at}; its history goes on under its first name"),
            "resumed": began
            and f"from a run begun at {began}, which dates it ({option('restart', True)} starts afresh)",
            "recorded": f"{counted(self.files, 'file')} and {counted(self.entries - self.files, 'folder')}, "
            + ("sizes not known" if self.size is None else format_size(self.size)),
            "changes": f"{self.added:,} added, {self.changed:,} changed, {self.removed:,} removed",
            "list": self._of_list,
            "contents": contents,
            "derived": "; ".join(self.derived),
            "nested": ", ".join(names.printable(scan.path + scan._own_label(self)) for scan in self.nested),
            "label": self.visibility
            and names.printable(
                f"{self.visibility}; read it with {option('auths', ','.join(labels.sufficient(self.visibility)))}"
            ),
            "left out": self.left_out,
            "also": names.printable(self.note),
            "errors": self.errors and f"{counted(self.errors, 'path')} could not be read",
            "archive": names.printable(self.archive),
        }
        body = (f"  {title:<9} {text}" for title, text in lines.items() if text)
        return "\n".join([f"Scanned {place} (scan {self.id}, {self.status})", *body])

    @property
    def _of_list(self) -> str:
        if self.listed is None:
            return ""
        reasons = {
            "outside": "outside the folder",
            "excluded": "that scans leave out",
            "unknown": "neither there nor recorded",
        }
        passed = ", ".join(
            f"{self.listed[kind]:,} {why}" for kind, why in reasons.items() if self.listed[kind]
        )
        looked = f"looked {'only ' if self.from_list else ''}at {counted(self.listed['looked_at'], 'path')}"
        return f"{looked}; passed over {passed}" if passed else looked

    def _own_label(self, outer: "Scan") -> str:
        return (
            ""
            if self.visibility == outer.visibility
            else f" ({f'label {self.visibility}' if self.visibility else 'no label'})"
        )

    def __repr__(self) -> str:
        return "\n".join([self.summary(), *(f"  ! {line}" for line in self.trouble)])
