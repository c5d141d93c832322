"""What Azure's two endpoints share: making a client, backing off, and reading a blob."""

import random
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobClient, ContainerClient

from fsarchive.errors import UsageError
from fsarchive.sources.addresses import Address
from fsarchive.sources.paged import RemoteFile, Replaced, Row
from fsarchive.sources.remote.base import RemoteTree
from fsarchive.sources.tree import Skipped
from fsarchive.storage.clouds import azure

T = TypeVar("T")
_OPTIONS = {*azure.SETTINGS, "last_access"}
# The SDK's own first pause is 15 seconds.
_RETRIES = {"retry_total": 3, "initial_backoff": 0.5, "increment_base": 2, "random_jitter_range": 0.5}
_ATTEMPTS, _LONGEST_PAUSE = 8, 60.0


def client(kind: Any, address: Address, given: Mapping[str, Any]) -> Any:
    """A container's client."""
    if unknown := given.keys() - _OPTIONS:
        raise UsageError(
            f"Azure has no storage option {min(unknown)}; choose from {', '.join(sorted(_OPTIONS))}"
        )
    found = azure.container(address.authority, given)
    key = found.key and {"account_name": found.account, "account_key": found.key}
    endpoint = found.endpoint if kind is ContainerClient else found.lake_endpoint
    return kind(endpoint, found.name, credential=key or found.sas or found.sign_in, **_RETRIES)


def patiently(request: Callable[[], T]) -> T:
    """The SDK tries again after a server's errors, but not after 429, Too Many Requests."""
    for attempt in range(_ATTEMPTS - 1):
        try:
            return request()
        except HttpResponseError as error:
            if error.status_code != 429:
                raise
            asked = getattr(error.response, "headers", {}).get("Retry-After", "")
            time.sleep(
                min(
                    _LONGEST_PAUSE,
                    int(asked) if asked.isdecimal() else random.uniform(0.25, 0.5) * 2**attempt,
                )
            )
    return request()


def blob_url(client: Any) -> str:
    """A container's Blob URL, without its signature. Both endpoints give it, so one object has one URL."""
    return str(client.url).partition("?")[0].rstrip("/").replace(".dfs.", ".blob.", 1)


def etag(quoted: str | None) -> str | None:
    return quoted.strip('"') if quoted else None


def open_blob(tree: RemoteTree, blob: BlobClient, describe: Callable[[Any], Row]) -> RemoteFile:
    try:
        properties = patiently(blob.get_blob_properties)
    except HttpResponseError as error:
        raise FileNotFoundError if error.status_code == 404 else error from None
    if properties.blob_tier == "Archive":
        raise Skipped("archived")
    tree.require_recall(properties.blob_tier)

    def fetch(start: int, length: int) -> bytes:
        if not properties.size:  # an empty blob has no range
            return b""
        unchanged: dict[str, Any] = {
            "etag": properties.etag,
            "match_condition": MatchConditions.IfNotModified,
        }
        try:
            # Stored bytes are wanted, also where Content-Encoding says that they are compressed.
            download = patiently(lambda: blob.download_blob(start, length, decompress=False, **unchanged))
            return bytes(download.readall())
        except HttpResponseError as error:
            raise Replaced if error.status_code in (404, 412) else error from None

    return RemoteFile(describe(properties), fetch)
