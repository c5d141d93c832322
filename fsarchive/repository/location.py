"""Where an archive is: a folder, or a prefix in a bucket."""

import glob
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from fsarchive.errors import UsageError, missing_extra, system_errors

_URL = re.compile(
    r"(?P<scheme>s3|az|gs)://(?P<authority>[\w.-]+(?:@[\w.-]+)?)(?P<path>(?:/[^/?#*\\\[\]\0-\x1f]+)*)/?"
)


_MANIFEST = re.compile(r"\d{8}\.json")
_MANIFEST_FOLDERS = ("manifests", "public/spare/manifests")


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


def upload(chunks: Iterable[bytes], url: BucketUrl) -> None:
    """One object, which appears only once it is whole."""
    with missing_extra("buckets", "bucket"):
        from fsarchive.repository.bucket.objects import Objects
    if not url.prefix:
        raise UsageError(f"{url} names a bucket, and no file in it")
    objects = Objects(BucketUrl(url.rpartition("/")[0]))
    with tempfile.TemporaryFile() as spool:
        spool.writelines(chunks)
        objects.put(url.name, spool)


def default_path() -> Path:
    import platformdirs

    return Path(os.path.realpath(platformdirs.user_data_path("fsarchive") / "default.fsa"))


def archive_path(path: str | os.PathLike[str] | None) -> Location:
    if path is None and not (path := os.environ.get("FSARCHIVE")):
        return default_path()
    if not os.fspath(path) or re.match("(s3|az|gs):/(?!/)", os.fspath(path)):
        raise UsageError(f"an archive is a folder or a bucket's URL, which '{path}' does not name")
    with system_errors("find the working folder"):
        return bucket_url(path) or Path(os.path.realpath(os.path.expanduser(path)))


def refuse_inside_archive(target: Location) -> None:
    """Only an archive's own writers put files in it. It may be any archive, not just the one that is open."""
    if top := _local_archive_around(target) if isinstance(target, Path) else _bucket_archive_around(target):
        raise UsageError(f"{target} is among the own files of the archive {top}; write somewhere else")


def _local_archive_around(path: Path) -> Path | None:
    def is_archive(top: Path) -> bool:
        return any(
            _MANIFEST.fullmatch(name)
            for folder in _MANIFEST_FOLDERS
            for name in glob.iglob("*.json", root_dir=top / folder)
        )

    return next(filter(is_archive, Path(os.path.realpath(path)).parents), None)


def _bucket_archive_around(url: BucketUrl) -> BucketUrl | None:
    with missing_extra("buckets", "bucket"):
        from fsarchive.repository.bucket.objects import Objects
    bucket, steps = BucketUrl(f"{url.scheme}://{url.authority}"), url.prefix.split("/")
    objects = Objects(bucket)
    for top in (steps[:depth] for depth in range(len(steps))):
        # A policy may let us list only our own prefix. An archive's writers may list all of it.
        with suppress(PermissionError):
            paths = (
                path for folder in _MANIFEST_FOLDERS for path in objects.first_paths("/".join([*top, folder]))
            )
            if any(_MANIFEST.fullmatch(path.rpartition("/")[2]) for path in paths):
                return BucketUrl("/".join([bucket, *top]))
    return None
