"""A client for each kind of store, set up as `clouds` says.

obstore reads variables of its own, so each client is told all that decides where a request goes and who signs it.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from obstore.store import AzureStore, GCSStore, S3Store

from fsarchive.errors import AccessError, UsageError, system_errors
from fsarchive.storage.bucket.timeouts import RETRIES, TIMEOUTS
from fsarchive.storage.clouds import aws, azure, google
from fsarchive.storage.location import BucketUrl

Client = S3Store | AzureStore | GCSStore


def s3_client(url: BucketUrl, bucket: aws.Bucket, checksums: bool, **retries: int) -> S3Store:
    endpoint, region = bucket.route
    config: Any = {
        "endpoint": endpoint,
        "aws_endpoint_url_s3": endpoint,
        "virtual_hosted_style_request": True,  # that is, the endpoint names the bucket
        "region": region,
        "disable_bulk_delete": True,  # we delete one object at a time, and not every store has that call
    }
    if checksums:
        config["checksum_algorithm"] = "SHA256"  # which the signature needs anyway
    keys: Any = bucket.keys
    options = _options(url, endpoint, bucket.ca_bundle) | {"retry_config": RETRIES | retries}
    return S3Store(url.authority, config=config, credential_provider=keys, **options)


def azure_client(url: BucketUrl) -> AzureStore:
    container = azure.container(url.authority, {})

    def credential() -> Any:
        if container.sign_in:
            token = container.sign_in.get_token("https://storage.azure.com/.default")
            return {"token": token.token, "expires_at": datetime.fromtimestamp(token.expires_on, UTC)}
        secret = {"access_key": container.key} if container.key else {"sas_token": container.sas}
        return secret | {"expires_at": None}

    config: Any = {
        "account_name": container.account or "-",
        "endpoint": container.endpoint,
        "use_emulator": False,
    }
    options = _options(url, container.endpoint)
    credential()  # a failed sign-in is reported now, and not as a failed request
    return AzureStore(container.name, config=config, credential_provider=credential, **options)


def google_client(url: BucketUrl) -> GCSStore:
    endpoint, is_emulated = google.endpoint(), bool(google.emulator())
    sign_in = None if is_emulated else google.sign_in()
    if not (sign_in or is_emulated):
        raise AccessError(
            f"no credentials for {url}; set GOOGLE_APPLICATION_CREDENTIALS, or run "
            "`gcloud auth application-default login`"
        )

    def credential() -> Any:
        """Given for an emulator too, or obstore would read the credentials' file and fail on most kinds."""
        token, expiry = sign_in.token() if sign_in else ("", None)
        return {"token": token, "expires_at": expiry}

    config: Any = {"base_url": endpoint, "skip_signature": is_emulated}
    options = _options(url, endpoint)
    credential()  # a failed sign-in is reported now, and not as a failed request
    return GCSStore(url.authority, config=config, credential_provider=credential, **options)


def _options(url: BucketUrl, endpoint: str, ca_bundle: str | None = None) -> dict[str, Any]:
    if not re.fullmatch(r"https?://[!-~]+", endpoint):  # obstore would panic
        raise UsageError(f"the endpoint for {url} must be a URL that starts with https:// or http://")
    is_plain = endpoint.startswith("http://")
    options: dict[str, Any] = {"allow_http": is_plain, **TIMEOUTS}
    ca_bundle = ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE")
    if ca_bundle and not is_plain:
        options["root_certificate"] = _certificates(Path(ca_bundle).expanduser())
    return {"prefix": url.prefix or None, "client_options": options, "retry_config": RETRIES}


def _certificates(bundle: Path) -> bytes:
    with system_errors(f"read the CA bundle {bundle}"):
        files = bundle.glob("*.[0-9]") if bundle.is_dir() else [bundle]  # as OpenSSL names them in a folder
        text = b"\n".join(file.read_bytes() for file in files)
    if b"BEGIN CERTIFICATE" not in text:
        raise UsageError(f"the CA bundle {bundle} has no certificate; it must be in PEM format")
    return text
