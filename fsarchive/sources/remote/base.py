"""What all trees behind a URL share: their options, and messages with no credential in them."""

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from threading import Lock
from typing import Any, Generic, TypeVar
from urllib.parse import quote, unquote

import fsspec.config

from fsarchive import names
from fsarchive.errors import ArchiveError, UsageError
from fsarchive.sources.addresses import Address
from fsarchive.sources.paged import PagedTree
from fsarchive.sources.tree import Folder, Skipped

T = TypeVar("T")
_SECRET_NAME = re.compile(
    r"key(?!_?file|s$)|secret|token|pass|credential|connection_string|auth", re.IGNORECASE
)
_IN_URLS = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|\?\S*=\S*")
# Classes of S3, Azure and GCS from which a read has a high fee, or moves the object to a dearer tier.
_COLD = ("GLACIER_IR", "INTELLIGENT_TIERING", "Cold", "Smart", "COLDLINE", "ARCHIVE")


class RemoteTree(PagedTree):
    def __init__(self, address: Address, options: Mapping[str, Any], recall: bool = False) -> None:
        self.address, self.origin, self.resources = address, address.host, ExitStack()
        self.recall = recall
        self.options: dict[str, Any] = {
            **fsspec.config.conf.get(address.scheme, {}),
            **options,
            **address.login,
        }
        try:
            self.prepare()
        except ArchiveError:
            raise
        except Exception as error:
            raise UsageError(f"cannot use {address.host}: {self.explain(error)}") from None

    def __reduce__(self) -> tuple[object, ...]:
        """A cluster's worker makes a client of its own."""
        return type(self), (self.address, self.options, self.recall)

    @abstractmethod
    def prepare(self) -> None:
        """Make the client. What needs the network is left for later, so that its failure is a logged scan."""

    def mounts(self, root: str, expected: Iterable[str] = ()) -> dict[str, str | None]:
        """A server may show each user a different tree, so two users' trees must not be taken for the same one."""
        user = self.options.get("username") or self.address.login.get("user")
        return {"/": self.volume or (f"{self.address.host} as {user}" if user else None)}

    def answers(self, path: str) -> bool:
        """Whether the server says what is at a path, if only that it or its bucket is gone."""
        try:
            self.folder_row(path)
        except Exception as error:
            return isinstance(error, FileNotFoundError) or getattr(error, "status_code", None) == 404
        return True

    def check_contents(self) -> None:
        """Refuses if the bytes that this client gives cannot be relied on."""

    def folder(self, path: str) -> AbstractContextManager[Folder]:
        self.check_contents()
        return super().folder(path)

    def require_recall(self, storage_class: str | None) -> None:
        """Call before an object is read."""
        if storage_class in _COLD and not self.recall:
            raise Skipped(
                "offline", f"reading from {storage_class} has a price; `fsarchive ingest --recall` accepts it"
            )

    def close(self) -> None:
        self.resources.close()

    def explain(self, error: Exception) -> str:
        text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        cloud = {name: value for name, value in os.environ.items() if name.startswith(("AWS_", "AZURE_"))}
        for secret in sorted({*_secrets(self.options), *_secrets(cloud)}, key=len, reverse=True):
            text = text.replace(secret, "***")
        return names.typed(_IN_URLS.sub("", text.splitlines()[0]))


def _secrets(options: Mapping[str, Any], *, all_secret: bool = False) -> Iterator[str]:
    for name, value in options.items():
        is_secret = all_secret or bool(_SECRET_NAME.search(str(name)))
        if isinstance(value, Mapping):
            yield from _secrets(value, all_secret=is_secret)
        elif is_secret and isinstance(value, str) and value:
            inside = re.findall(r"(?:key|sig)=([^;&]+)", value, re.IGNORECASE)
            for part in (value, *inside):
                yield from (part, quote(part, safe=""), unquote(part))


class Once(Generic[T]):
    """A value that the first thread to ask computes.

    A failure is remembered too, so a wrong password is tried only once.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._lock = make, Lock()
        self._made: list[T | Exception] = []

    def __call__(self) -> T:
        with self._lock:
            if not self._made:
                try:
                    self._made.append(self._make())
                except Exception as error:
                    self._made.append(error)
        if isinstance(made := self._made[0], Exception):
            # Never as FileNotFoundError, which would read as a deleted file.
            raise ConnectionError(str(made) or type(made).__name__) from None
        return made
