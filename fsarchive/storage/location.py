"""Where an archive is: a folder, or a prefix in a bucket."""

import os
import re
from pathlib import Path
from typing import NoReturn

from fsarchive.errors import UsageError, system_errors

_URL = re.compile(
    r"(?P<scheme>s3|az|gs)://(?P<authority>[\w.-]+(?:@[\w.-]+)?)(?P<path>(?:/[^/?#*\\\[\]\0-\x1f]+)*)/?"
)


class BucketUrl(str):
    """Like a Path, it has a `name`, and `/` adds to it."""

    def __truediv__(self, path: str) -> "BucketUrl":
        return BucketUrl(f"{self}/{path}")

    def refuse_groups(self, what: str) -> NoReturn:
        raise UsageError(
            f"{what} need Unix groups, which {self} does not have, as it is in a bucket; labels and a bucket policy can do that job"
        )

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def scheme(self) -> str:
        return self[:2]

    @property
    def authority(self) -> str:
        return self.split("/")[2]

    @property
    def prefix(self) -> str:
        return "".join(self.split("/", 3)[3:])


Location = Path | BucketUrl


def bucket_url(place: str | os.PathLike[str]) -> BucketUrl | None:
    """None for what is no URL. No error repeats the text, which may hold a credential."""
    text = os.fspath(place)
    if not re.match(r"[a-zA-Z][\w+.-]*://", text):
        return None
    match = _URL.fullmatch(text)
    if (
        not match
        or {".", ".."} & set(text.split("/"))
        or ("@" in match["authority"] and match["scheme"] != "az")
    ):
        raise UsageError(
            "write a place in a bucket as s3://BUCKET/PATH, az://CONTAINER/PATH or gs://BUCKET/PATH, with plain "
            "names; its credentials come from the environment"
        )
    return BucketUrl(text.removesuffix("/"))


def default_path() -> Path:
    import platformdirs

    return Path(os.path.realpath(platformdirs.user_data_path("fsarchive") / "default.fsa"))


def cache_root() -> Path:
    import platformdirs

    return (
        Path(os.environ.get("FSARCHIVE_CACHE") or platformdirs.user_cache_path("fsarchive"))
        .expanduser()
        .absolute()
    )


def archive_path(path: str | os.PathLike[str] | None) -> Location:
    if path is None and not (path := os.environ.get("FSARCHIVE")):
        return default_path()
    if not os.fspath(path) or re.match("(s3|az|gs):/(?!/)", os.fspath(path)):
        raise UsageError(f"an archive is a folder or a bucket's URL, which '{path}' does not name")
    with system_errors("find the working folder"):
        return bucket_url(path) or Path(os.path.realpath(os.path.expanduser(path)))
