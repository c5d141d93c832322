"""An Azure storage account. The settings are named as in adlfs; the variables of the `az` command count too."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fsarchive.errors import UsageError, missing_extra

# Each setting's variables, after AZURE_STORAGE_.
_PLACES = {"account_name": ("ACCOUNT_NAME", "ACCOUNT"), "account_url": ("SERVICE_ENDPOINT",)}
_SECRETS = {
    "connection_string": ("CONNECTION_STRING",),
    "account_key": ("ACCOUNT_KEY", "KEY"),
    "sas_token": ("SAS_TOKEN",),
    "tenant_id": ("TENANT_ID",),
    "client_id": ("CLIENT_ID",),
    "client_secret": ("CLIENT_SECRET",),
}
_SIGN_INS = {"connection_string", "account_key", "sas_token", "credential", "client_secret", "anon"}
SETTINGS = {*_PLACES, *_SECRETS, *_SIGN_INS}
# What UseDevelopmentStorage=true stands for. Microsoft publishes this key; every emulator has it.
_EMULATOR = (
    "AccountName=devstoreaccount1;BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;AccountKey="
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)


@dataclass(frozen=True)
class Container:
    """It has at most one of a key, a signature and a sign-in."""

    name: str
    account: str
    endpoint: str = field(repr=False)  # of the Blob API
    key: str | None = field(default=None, repr=False)
    sas: str | None = field(default=None, repr=False)
    sign_in: Any = None

    @property
    def lake_endpoint(self) -> str:
        """An account has a host for each API, and neither answers the other's calls."""
        return self.endpoint.replace(".blob.", ".dfs.", 1)


def container(authority: str, given: Mapping[str, Any]) -> Container:
    """`authority` is CONTAINER, CONTAINER@ACCOUNT or CONTAINER@HOST."""
    name, _, host = authority.partition("@")
    settings = _settings(given)
    in_url = host.partition(".")[0]
    endpoint = settings.get("account_url", f"https://{host}" if "." in host else "")
    endpoint = endpoint.replace(".dfs.", ".blob.", 1).rstrip("/")
    at_endpoint = re.match(r"https?://(\w+)[\w.-]*\.blob\.", endpoint)
    configured = settings.get("connection_account") or (at_endpoint and at_endpoint[1])
    if in_url and configured and in_url != configured:
        raise UsageError(
            f"the connection string or endpoint is for the account {configured}, and the URL names {in_url}"
        )
    account = in_url or configured or settings.get("account_name", "")
    if not account and (not endpoint or "account_key" in settings):
        raise UsageError(
            f"name the account, as in az://{name}@ACCOUNT, or set AZURE_STORAGE_ACCOUNT_NAME or "
            "AZURE_STORAGE_CONNECTION_STRING"
        )
    endpoint = endpoint or f"https://{account}.blob.core.windows.net"
    return Container(name, account, endpoint, **_credential(settings))


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """A sign-in that is given hides all those in the environment. A connection string overrides the rest."""
    variables = _PLACES if given.keys() & _SIGN_INS else _PLACES | _SECRETS
    settings = {
        setting: value
        for setting, names in variables.items()
        for name in reversed(names)
        if (value := os.environ.get(f"AZURE_STORAGE_{name}", "").strip())
    }
    settings |= {setting: value for setting, value in given.items() if value}
    if "connection_string" not in settings:
        return settings
    connection = _connection(settings["connection_string"])
    if connection.keys() & _SIGN_INS:
        settings = {setting: value for setting, value in settings.items() if setting not in _SIGN_INS}
    return settings | connection


def _connection(text: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in text.split(";"))
    parts = {name.strip().lower(): value.strip() for name, _, value in pairs}
    if parts.get("usedevelopmentstorage", "").lower() == "true":
        return _connection(_EMULATOR)
    account, endpoint = parts.get("accountname"), parts.get("blobendpoint")
    if not (account or endpoint):
        raise UsageError("the Azure connection string needs an AccountName or a BlobEndpoint")
    if not endpoint and (suffix := parts.get("endpointsuffix")):
        endpoint = f"{parts.get('defaultendpointsprotocol', 'https')}://{account}.blob.{suffix}"
    found = {
        "connection_account": account,
        "account_url": endpoint,
        "account_key": parts.get("accountkey"),
        "sas_token": parts.get("sharedaccesssignature"),
    }
    return {setting: value for setting, value in found.items() if value}


def _credential(settings: Mapping[str, Any]) -> dict[str, Any]:
    if "anon" in settings:
        return {}
    if key := settings.get("account_key"):
        if len(key) % 4 or not re.fullmatch(r"[A-Za-z0-9+/]+=*", key):
            raise UsageError("the Azure account key is not Base64; copy all of it again")
        return {"key": key}
    if "credential" in settings:
        return {"sign_in": settings["credential"]}
    if sas := settings.get("sas_token"):
        return {"sas": sas.removeprefix("?")}
    with missing_extra("Azure sign-ins", "azure"):
        from azure.identity import ClientSecretCredential, DefaultAzureCredential
    if "client_secret" not in settings:
        return {"sign_in": DefaultAzureCredential()}
    if not {"tenant_id", "client_id"} <= settings.keys():
        raise UsageError("an Azure client secret needs a tenant ID and a client ID; set both beside it")
    principal = (settings[name] for name in ("tenant_id", "client_id", "client_secret"))
    return {"sign_in": ClientSecretCredential(*principal)}
