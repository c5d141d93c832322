"""S3, and stores that speak its protocol. s3fs makes the client; its paths would alter odd keys."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from fsspec.asyn import sync
from s3fs import S3FileSystem

from fsarchive.sources.addresses import key_of
from fsarchive.sources.paged import RemoteFile, Replaced, Row, entry
from fsarchive.sources.remote.buckets import BucketTree, Keys
from fsarchive.sources.tree import Skipped
from fsarchive.storage.clouds import aws

_CONNECTIONS = 64


class S3Tree(BucketTree):
    def prepare(self) -> None:
        config = {"max_pool_connections": _CONNECTIONS, **self.options.get("config_kwargs", {})}
        options = aws.session_options() | self.options
        self._fs = S3FileSystem(**options | {"config_kwargs": config, "skip_instance_cache": True})
        client = self._fs.connect()
        if not (self._fs.endpoint_url or self._fs.client_kwargs.get("endpoint_url")):
            aws.refuse_overlooked_endpoint(self._fs.session, client)
        server = urlsplit(client.meta.endpoint_url).netloc.rpartition("@")[2]
        # Amazon's bucket names are unique, whichever region is asked. Other stores' are not.
        self.volume = self.address.host + ("" if server.endswith(".amazonaws.com") else f" at {server}")

    def url(self, key: str) -> str:
        return f"{self.address.host}/{key}"

    def keys(self, prefix: str, token: str, limit: int | None = None) -> Keys:
        paging = {"MaxKeys": limit or 1000} | ({"ContinuationToken": token} if token else {})
        reply = self._call("list_objects_v2", Prefix=prefix, Delimiter="/", **paging)
        return Keys(
            [found["Prefix"] for found in reply.get("CommonPrefixes", ())],
            {found["Key"]: _columns(found, found["Size"]) for found in reply.get("Contents", ())},
            reply["NextContinuationToken"] if reply.get("IsTruncated") else "",
        )

    @contextmanager
    def file(self, path: str) -> Iterator[RemoteFile]:
        key = key_of(path)
        head = self._call("head_object", Key=key)
        columns = _columns(head, head["ContentLength"])
        if head.get("ArchiveStatus"):  # Intelligent-Tiering's tiers that need a restore
            raise Skipped("archived")
        self.require_recall(columns["storage_class"])

        def fetch(start: int, length: int) -> bytes:
            if not columns["size"]:  # an empty object has no range
                return b""
            try:
                reply = self._call(
                    "get_object", Key=key, Range=f"bytes={start}-{start + length - 1}", IfMatch=head["ETag"]
                )
            except OSError as error:
                code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
                if code == "InvalidObjectState":
                    raise Skipped("archived") from None
                raise Replaced if code == "PreconditionFailed" else error from None
            data: bytes = sync(self._fs.loop, reply["Body"].read)
            return data

        yield RemoteFile(entry(path, "file", url=self.url(key), **columns), fetch)

    def _call(self, method: str, **arguments: object) -> Any:
        with aws.credential_files():
            return self._fs.call_s3(method, Bucket=self.address.authority, **self._fs.req_kw, **arguments)


def _columns(reply: dict[str, Any], size: int) -> Row:
    """Whole seconds, since some stores give finer times in a listing than for one object."""
    return {
        "size": size,
        "mtime": int(reply["LastModified"].timestamp()) * 10**6,
        "etag": reply.get("ETag", "").strip('"') or None,
        "storage_class": reply.get("StorageClass", "STANDARD"),  # which the reply about one object leaves out
    }
