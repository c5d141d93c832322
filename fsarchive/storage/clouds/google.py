"""Google Cloud Storage. google-auth finds the credentials, of whatever kind they are."""

import os
from datetime import UTC, datetime
from typing import Any, NamedTuple

from fsarchive.errors import AccessError, missing_extra


class SignIn(NamedTuple):
    credentials: Any
    project: str | None

    def token(self) -> tuple[str, datetime | None]:
        """A current token, and when it expires."""
        from google.auth.transport.requests import Request

        if not self.credentials.valid:
            self.credentials.refresh(Request())
        expiry = self.credentials.expiry
        return self.credentials.token, expiry and expiry.replace(tzinfo=UTC)


def emulator() -> str | None:
    """Its URL. An emulator is sent no credentials."""
    host = os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/")
    if host in ("", "default"):
        return None
    return host if "://" in host else f"http://{host}"


def endpoint() -> str:
    universe = os.environ.get("GOOGLE_CLOUD_UNIVERSE_DOMAIN") or "googleapis.com"
    return emulator() or f"https://storage.{universe}"


def sign_in(access: str = "full_control") -> SignIn | None:
    """The application default credentials, if there are any."""
    with missing_extra("gs:// URLs", "gcs"):
        import google.auth
        from google.auth.credentials import with_scopes_if_required
        from google.auth.exceptions import DefaultCredentialsError
    auth: Any = google.auth
    try:
        # Given scopes, this would ask another service for the project of an external account.
        credentials, project = auth.default()
    except DefaultCredentialsError as error:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise AccessError(f"cannot use GOOGLE_APPLICATION_CREDENTIALS: {_reason(error)}") from None
        return None
    scopes = [f"https://www.googleapis.com/auth/devstorage.{access}"]
    return SignIn(with_scopes_if_required(credentials, scopes), project)  # type: ignore[no-untyped-call]


def _reason(error: Exception) -> str:
    """The variable may hold a key in place of a file's name, so its value is not repeated."""
    return str(error.args[0]).replace(os.environ["GOOGLE_APPLICATION_CREDENTIALS"], "***")
