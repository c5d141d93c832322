"""The client for a bucket, which is replaced if a refusal shows that it was set up wrongly."""

import re
from collections.abc import Callable
from threading import Lock
from typing import TypeVar

from obstore.exceptions import BaseError

from fsarchive.storage.bucket.clients import Client, azure_client, google_client, s3_client
from fsarchive.storage.clouds import aws
from fsarchive.storage.location import BucketUrl

T = TypeVar("T")

# obstore gives a reply only as text. The reply to a HEAD has a status and no code.
_MAY_BE_ELSEWHERE = re.compile(r"redirect without LOCATION|status code: (301|400)")
_MAY_BE_THE_CHECKSUM = re.compile(
    r"status code: 501|<Code>(InvalidArgument|InvalidRequest|NotImplemented|Unsupported)"
)


class Connection:
    def __init__(self, client: Client) -> None:
        self.client = client

    def send(self, request: Callable[[Client], T]) -> T:
        """If the store refuses the way in which it was asked, `request` may be called again with another client."""
        return request(self.client)


class S3Connection(Connection):
    """Learns which region the bucket is in, and whether the store takes checksums."""

    def __init__(self, url: BucketUrl) -> None:
        self._url, self._bucket = url, aws.Bucket(url.authority)
        self._sends_checksums = self._bucket.wants_checksums
        self._has_asked_region, self._lock = False, Lock()
        super().__init__(s3_client(url, self._bucket, self._sends_checksums))

    def send(self, request: Callable[[Client], T]) -> T:
        sent_checksums = self._sends_checksums
        try:
            return self._send_to_region(request)
        except BaseError as error:
            if not _MAY_BE_THE_CHECKSUM.search(str(error)):
                raise
            return self._send_otherwise(request, not sent_checksums, error)

    def _send_to_region(self, request: Callable[[Client], T]) -> T:
        client = self.client
        try:
            return request(client)
        except BaseError as error:
            if not _MAY_BE_ELSEWHERE.search(str(error)):
                raise
            self._find_region()
            if self.client is client:
                raise
        return request(self.client)

    def _find_region(self) -> None:
        with self._lock:
            if not self._has_asked_region and self._bucket.find_region():
                self.client = s3_client(self._url, self._bucket, self._sends_checksums)
            self._has_asked_region = True

    def _send_otherwise(self, request: Callable[[Client], T], checksums: bool, refusal: BaseError) -> T:
        """Object Lock demands a checksum, and some stores refuse one. The other way is kept only if it works."""
        try:
            result = request(s3_client(self._url, self._bucket, checksums, max_retries=1))
        except BaseError as error:
            raise refusal if _MAY_BE_THE_CHECKSUM.search(str(error)) else error from None
        with self._lock:
            self.client, self._sends_checksums = s3_client(self._url, self._bucket, checksums), checksums
        return result


def connect(url: BucketUrl) -> Connection:
    if url.scheme == "s3":
        return S3Connection(url)
    return Connection(azure_client(url) if url.scheme == "az" else google_client(url))
