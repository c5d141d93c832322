"""A client for each kind of store, with credentials and endpoints from where that store's own tools take them."""

import os
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from obstore.store import AzureStore, GCSStore, S3Store

from fsarchive.errors import AccessError, UsageError, missing_extra
from fsarchive.storage.bucket.timeouts import RETRIES, TIMEOUTS
from fsarchive.storage.location import BucketUrl

Client = S3Store | AzureStore | GCSStore


def client_for(url: BucketUrl) -> Client:
    return _s3(url) if url.scheme == "s3" else _azure(url) if url.scheme == "az" else _google(url)


def _common(url: BucketUrl, endpoint: str | None) -> dict[str, Any]:
    if endpoint and not re.fullmatch(r"https?://[!-~]+", endpoint):  # obstore would panic
        raise UsageError(f"the endpoint for {url} must be a URL that starts with https:// or http://")
    options = {
        "allow_http": bool(endpoint and endpoint.startswith("http://")),
        **TIMEOUTS,
    }
    return {"prefix": url.prefix or None, "client_options": options, "retry_config": RETRIES}


def _s3(url: BucketUrl) -> S3Store:
    """obstore reads the environment; profiles, single sign-on and roles are left to botocore."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"):
        if not os.environ.get(name, "").isprintable():  # obstore would panic
            raise UsageError(f"{name} has a line end or another control character in it")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region, provider = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"), None
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        provider, profile = _from_profile(url)
        endpoint, region = endpoint or profile.get("endpoint_url"), region or profile.get("region")
    config: Any = {name: value for name, value in (("endpoint", endpoint), ("region", region)) if value}
    return S3Store(url.authority, config=config, credential_provider=provider, **_common(url, endpoint))


def _from_profile(url: BucketUrl) -> tuple[Callable[[], Any], dict[str, Any]]:
    with missing_extra("AWS profiles and roles", "s3"):
        import botocore.session
    session = botocore.session.get_session()
    if not (credentials := session.get_credentials()):
        raise AccessError(
            f"no credentials for {url}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        )

    def current() -> dict[str, object]:
        key, secret, token, *_ = credentials.get_frozen_credentials()
        return {
            "access_key_id": key,
            "secret_access_key": secret,
            "token": token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=8),
        }

    return current, session.get_scoped_config()


def _azure(url: BucketUrl) -> AzureStore:
    container, _, server = url.authority.partition("@")
    text = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    given = {
        name.strip().lower(): value for name, _, value in (part.partition("=") for part in text.split(";"))
    }
    account = (
        given.get("accountname")
        or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
        or os.environ.get("AZURE_STORAGE_ACCOUNT")
    )
    named = server.partition(".")[0]
    if named and given.get("accountname", named) != named:
        raise UsageError(f"{url} is in another account than AZURE_STORAGE_CONNECTION_STRING names")
    suffix = given.get("endpointsuffix")
    endpoint = given.get("blobendpoint") or (
        f"https://{server}" if "." in server else suffix and f"https://{account}.blob.{suffix}"
    )
    if not (named or account or endpoint):
        raise UsageError(
            f"{url} needs its account: set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT_NAME"
        )
    secrets = {
        "account_key": given.get("accountkey")
        or os.environ.get("AZURE_STORAGE_ACCOUNT_KEY")
        or os.environ.get("AZURE_STORAGE_KEY"),
        "sas_key": given.get("sharedaccesssignature") or os.environ.get("AZURE_STORAGE_SAS_TOKEN"),
    }
    provider = None
    if not any(secrets.values()):
        with missing_extra("Azure sign-ins", "azure"):
            from obstore.auth.azure import AzureCredentialProvider
        provider = AzureCredentialProvider()
    config: Any = {
        n: v
        for n, v in (secrets | {"account_name": named or account or "-", "endpoint": endpoint}).items()
        if v
    }
    return AzureStore(container, config=config, credential_provider=provider, **_common(url, endpoint))


def _google(url: BucketUrl) -> GCSStore:
    emulator = os.environ.get("STORAGE_EMULATOR_HOST")
    config: Any = {"base_url": emulator, "skip_signature": True} if emulator else {}
    return GCSStore(url.authority, config=config, **_common(url, emulator))
