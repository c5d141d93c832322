"""The browser tabs that are signed in. No tab keeps a token, as other apps may share the page's origin.

A tab proves itself with two secrets, and neither is of use alone:

- Its key, which it keeps in its own history entries. Other pages of the origin can read all storage, but not those.
- The web browser's cookie, which no script can read. That also goes to the host's other ports, and to every tab.
"""

import secrets

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response


class Tabs:
    def __init__(self) -> None:
        self._tokens: dict[str, dict[str, str]] = {}  # by cookie and key

    def sign_in(self, request: Request, token: str) -> Response:
        """Leads to the page, at an address with a new key in place of the token."""
        cookie, key = _cookie(request), secrets.token_urlsafe(24)
        if cookie not in self._tokens:
            cookie = secrets.token_urlsafe(24)
        self._tokens.setdefault(cookie, {})[key] = token
        response = RedirectResponse(f"?tab={key}", 303)
        # With no path, the browser takes the page's own, which a proxy may hide from us.
        is_https = request.url.scheme == "https"
        response.set_cookie(_name(request), cookie, path=None, secure=is_https, httponly=True, samesite="lax")
        return response

    def token(self, request: Request, key: str) -> str:
        """The one that the tab signed in with, or else empty."""
        return self._tokens.get(_cookie(request), {}).get(key, "")

    def sign_out(self, request: Request, key: str) -> None:
        self._tokens.get(_cookie(request), {}).pop(key, None)


def _name(request: Request) -> str:
    """Servers on other ports must not replace it."""
    return f"fsarchive-{request.url.port or 'page'}"


def _cookie(request: Request) -> str:
    return request.cookies.get(_name(request), "")
