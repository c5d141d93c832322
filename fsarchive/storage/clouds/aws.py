"""S3, and stores that speak its protocol. botocore decides, as it does for the `aws` command."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, NamedTuple

import fsspec.config

from fsarchive.errors import AccessError, UsageError, missing_extra

_AMAZON = re.compile(r"[^/]*//[^/]*\.amazonaws\.com(\.cn)?(/.*)?")
_OTHER_TOOLS_VARIABLES = ("AWS_ENDPOINT", "AWS_S3_ENDPOINT")


def session_options() -> dict[str, Any]:
    """For a session of botocore, or of s3fs. Unlike the `aws` command, they overlook AWS_REGION."""
    names = [name for name in ("AWS_REGION", "AWS_DEFAULT_REGION") if os.environ.get(name)]
    return {"session_vars": {"region": ("region", names, "us-east-1", None)}}


@contextmanager
def credential_files() -> Iterator[None]:
    """A missing local file, such as a role's token, must not be taken for an object that is gone."""
    try:
        yield
    except FileNotFoundError as error:
        if not error.filename:
            raise
        raise AccessError(f"a file that the AWS credentials need is missing: {error.filename}") from None


def refuse_overlooked_endpoint(session: Any, client: Any) -> None:
    """Refuse to go to Amazon if another store is named in a place that only other tools read."""
    if not _AMAZON.fullmatch(client.meta.endpoint_url):
        return
    if session.get_config_variable("ignore_configured_endpoint_urls"):
        return
    for place, endpoint in _other_tools_endpoints(session.get_scoped_config()).items():
        if endpoint and not _AMAZON.fullmatch(endpoint if "//" in endpoint else f"//{endpoint}"):
            raise UsageError(
                f"{place} is not a setting of AWS's own tools, so requests would go to Amazon; set AWS_ENDPOINT_URL "
                "to the store's URL, or AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true if you mean Amazon"
            )


def _other_tools_endpoints(profile: dict[str, Any]) -> dict[str, str | None]:
    named = {name: os.environ.get(name) for name in _OTHER_TOOLS_VARIABLES}
    for section in ("s3", "s3api"):
        if isinstance(settings := profile.get(section), dict):
            named[f"endpoint_url under `{section} =` in the profile"] = settings.get("endpoint_url")
    s3fs = fsspec.config.conf.get("s3", {})
    for settings in (s3fs, s3fs.get("client_kwargs")):
        if isinstance(settings, dict) and "endpoint_url" in settings:
            named["endpoint_url in fsspec's configuration"] = settings["endpoint_url"]
    return named


class Route(NamedTuple):
    url: str  # with the bucket's name in its host or its path
    region: str  # for signatures


class Bucket:
    """What botocore would use for a bucket, for a client that is not built on botocore."""

    def __init__(self, name: str) -> None:
        with missing_extra("s3:// URLs", "s3"):
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError
            from botocore.session import Session
        self._name, session = name, Session(**session_options())
        # The global host redirects to a new bucket's region in a way that loses the signature.
        config = Config(s3={"us_east_1_regional_endpoint": "regional"})
        try:
            self._client = session.create_client("s3", config=config)
        except BotoCoreError:
            raise
        except json.JSONDecodeError:
            raise AccessError(
                "the AWS profile's credential_process printed no JSON; try it by hand"
            ) from None
        except ValueError:  # its text repeats the endpoint, which may hold a password
            raise UsageError(
                f"the endpoint for s3://{name} must be a URL that starts with https:// or http://"
            ) from None
        refuse_overlooked_endpoint(session, self._client)
        self._client.meta.events.register("before-call.s3.GetObject", _answer_with_route)
        self.route = self._route()
        if not self.route.region.isprintable():
            raise UsageError("the AWS region has a line end or another control character in it")
        self.ca_bundle: str | None = session.get_config_variable("ca_bundle")
        self.wants_checksums = self._client.meta.config.request_checksum_calculation != "when_required"
        self._credentials = session.get_credentials()
        if not self._credentials:
            raise AccessError(
                f"no credentials for s3://{name}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            )
        self.keys()  # a sign-in that has run out is reported now, and not as a failed request

    def find_region(self) -> bool:
        """Ask the store, and say whether `route` has changed. botocore follows a redirect, and remembers it."""
        from botocore.exceptions import BotoCoreError, ClientError

        with suppress(BotoCoreError, ClientError):  # the redirect needs no right to list
            self._client.list_objects_v2(Bucket=self._name, MaxKeys=1)
        before, self.route = self.route, self._route()
        return self.route != before

    def keys(self) -> dict[str, Any]:
        """The current keys, and when to ask again."""
        with credential_files():
            key, secret, token, *_ = self._credentials.get_frozen_credentials()
        if not f"{key}{token}".isprintable():
            raise UsageError("the AWS key or session token has a line end or another control character in it")
        # botocore renews keys that have less than 15 minutes left, so the others last for 10 more.
        ends_soon = getattr(self._credentials, "refresh_needed", lambda: False)()
        return {
            "access_key_id": key,
            "secret_access_key": secret,
            "token": token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=0 if ends_soon else 10),
        }

    def _route(self) -> Route:
        """Makes no request."""
        route: Route = self._client.get_object(Bucket=self._name, Key="-")["Route"]
        return route


def _answer_with_route(params: dict[str, Any], context: dict[str, Any], **_: object) -> tuple[object, object]:
    """Stands in for the store, once botocore has worked out where a request goes."""
    region = context.get("signing", {}).get("region") or context["client_region"]
    return SimpleNamespace(status_code=200), {"Route": Route(params["url"].removesuffix("/-"), region)}
