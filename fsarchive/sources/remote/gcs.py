"""Google Cloud Storage. gcsfs makes the requests; its files would unpack what is stored compressed."""

from contextlib import nullcontext
from datetime import datetime
from typing import Any

from gcsfs.core import GCSFileSystem

from fsarchive.sources.addresses import key_of
from fsarchive.sources.paged import RemoteFile, Replaced, Row, entry
from fsarchive.sources.remote.base import Once
from fsarchive.sources.remote.buckets import BucketTree, Keys
from fsarchive.storage.clouds import google


class GcsTree(BucketTree):
    def prepare(self) -> None:
        options = Once(self._client_options)
        as_stored = {"session_kwargs": self.options.get("session_kwargs", {}) | {"auto_decompress": False}}
        self._api = Once(lambda: GCSFileSystem(**options()))
        self._media = Once(lambda: GCSFileSystem(**options() | as_stored))

    def _client_options(self) -> dict[str, Any]:
        options = {"endpoint_url": google.endpoint(), **self.options, "skip_instance_cache": True}
        if options.get("token"):
            return options
        if google.emulator() or not (sign_in := google.sign_in(options.get("access", "full_control"))):
            return options | {"token": "anon"}
        return {"project": sign_in.project or ""} | options | {"token": sign_in.credentials}

    def url(self, key: str) -> str:
        return f"{self.address.host}/{key}"

    def keys(self, prefix: str, token: str, limit: int | None = None) -> Keys:
        reply = self._get("b/{}/o", prefix=prefix, delimiter="/", maxResults=limit, pageToken=token or None)
        objects = {found["name"]: _columns(found) for found in reply.get("items", ())}
        return Keys(reply.get("prefixes", []), objects, reply.get("nextPageToken", ""))

    def file(self, path: str) -> nullcontext[RemoteFile]:
        key, media = key_of(path), self._media()
        found = self._get("b/{}/o/{}", key)
        row = entry(path, "file", url=self.url(key), **_columns(found))
        self.require_recall(row["storage_class"])
        url = media.url(f"{self.address.authority}/{key}", generation=found["generation"])

        def fetch(start: int, length: int) -> bytes:
            if not row["size"]:  # an empty object has no range
                return b""
            # Unless gzip is accepted, the server unpacks such an object and ignores the range.
            headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "gzip"}
            try:
                return bytes(media.call("GET", url, headers=headers)[1])
            except FileNotFoundError:
                raise Replaced from None

        return nullcontext(RemoteFile(row, fetch))

    def _get(self, template: str, *key: str, **parameters: object) -> Any:
        return self._api().call("GET", template, self.address.authority, *key, json_out=True, **parameters)


def _columns(found: dict[str, str]) -> Row:
    return {
        "size": int(found["size"]),
        "mtime": datetime.fromisoformat(found["updated"]),
        "etag": found.get("etag"),
        "storage_class": found.get("storageClass"),
    }
