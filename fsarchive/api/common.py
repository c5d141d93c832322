"""The options that several methods take."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from fsarchive.options import Help
from fsarchive.query.moments import When
from fsarchive.query.places import Typed

OnePlace = Annotated[Typed, Help("PATH or HOST:PATH.")]
AnyPlace = Annotated[Typed | None, Help("PATH or HOST:PATH; by default the whole archive.")]
At = Annotated[When | None, Help("As of a scan id, a date, a time, an age (7d) or `previous`.", "SCAN|TIME")]
Host = Annotated[str | None, Help("Only this host: a machine, disk or bucket.", "NAME")]
Under = Annotated[Typed | None, Help("Only in this folder.", "PLACE")]
Exclude = Annotated[
    str | Iterable[str] | None,
    Help("Leave out what matches, as in .gitignore, with braces.", "PATTERN", repeats=True),
]
Inside = Annotated[bool, Help("Also the members of containers, such as zip and tar files.")]
StorageOptions = Annotated[
    Mapping[str, Any] | None, Help("For a URL's client. Never remembered.", "KEY=VALUE", repeats=True)
]
Scheduler = Annotated[str | None, Help("Work on this Dask cluster.", "ADDRESS")]
Workers = Annotated[int | None, Help("Threads that read and write.", "N")]
DryRun = Annotated[bool, Help("Only show what would be done.")]
Yes = Annotated[bool, Help("Do not ask for confirmation.", short="-y")]
LimitUpload = Annotated[
    int | str | None, Help("Send to a bucket no faster than this, such as 500K, 2MB/s or 8Mbit.", "RATE")
]
Quiet = Annotated[bool, Help("Print errors only.", short="-q")]
