"""A bucket behind a proxy, and a way round both the proxy and fsarchive to its objects."""

import re

from tests.sources import backends, servers
from tests.storage.bucket.proxy import Proxy


class Bucket:
    def __init__(self, kind, options):
        self.kind, self._direct = kind, {"s3": backends.S3, "az": backends.Blobs}[kind](options)
        self.top, self.url = self._direct.url, f"{self._direct.url}/lab.fsa"
        self.proxy = Proxy(int(re.search(r"127.0.0.1:(\d+)", str(options))[1]))
        self.environment = {"AZURE_STORAGE_CONNECTION_STRING": servers.connection_string(self.proxy.port)}
        if kind == "s3":
            self.environment = {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.proxy.port}",
                "AWS_ACCESS_KEY_ID": options["key"],
                "AWS_SECRET_ACCESS_KEY": options["secret"],
            }
        self.put, self.remove = self._direct.put, self._direct.remove

    def names(self):
        client = self._direct.client
        if self.kind == "az":
            return list(client.list_blob_names())
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=self._direct.bucket)
        return [found["Key"] for page in pages for found in page.get("Contents", ())]

    def get(self, key):
        if self.kind == "az":
            return self._direct.client.download_blob(key).readall()
        return self._direct.client.get_object(Bucket=self._direct.bucket, Key=key)["Body"].read()

    def keep_versions(self):
        self._direct.client.put_bucket_versioning(
            Bucket=self._direct.bucket, VersioningConfiguration={"Status": "Enabled"}
        )

    def versions(self):
        """Each key with its bytes, also of objects that were replaced or deleted."""
        client, bucket = self._direct.client, self._direct.bucket
        for page in client.get_paginator("list_object_versions").paginate(Bucket=bucket):
            for found in page.get("Versions", ()):
                yield (
                    found["Key"],
                    client.get_object(Bucket=bucket, Key=found["Key"], VersionId=found["VersionId"])[
                        "Body"
                    ].read(),
                )

    def objects(self):
        return {key: self.get(key) for key in self.names()}
