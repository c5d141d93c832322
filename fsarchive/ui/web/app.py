"""The routes. The page itself holds nothing of the archive; everything else needs a login."""

import asyncio
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote
from weakref import WeakValueDictionary

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route

from fsarchive import names
from fsarchive.errors import (
    AccessError,
    ArchiveError,
    BusyError,
    ColdStorageError,
    DroppedColumnError,
    NotFoundError,
    NotStoredError,
    UsageError,
)
from fsarchive.output.formats import FORMATS
from fsarchive.storage import duck
from fsarchive.ui.browse.requests import Requests
from fsarchive.ui.web.tabs import Tabs
from fsarchive.ui.widgets import assets


class Visitor(NamedTuple):
    name: str  # empty for the server's own token
    requests: Requests


class Logins(NamedTuple):
    """Both are asked anew with each request."""

    by_token: Callable[[str], Visitor | None]
    by_name: Callable[[str], Visitor]
    header: str | None  # in which a login proxy gives the name


_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "noopener-allow-popups",  # not even a page of this origin keeps a handle on ours
    "Cache-Control": "no-store",
}
_BEARER = {"WWW-Authenticate": "Bearer"}
_STATUSES = {
    UsageError: 400,
    AccessError: 403,
    NotFoundError: 404,
    NotStoredError: 404,
    ColdStorageError: 409,
    DroppedColumnError: 409,
    BusyError: 503,
}
_LIST_FORMATS = ("csv", "jsonl", "parquet")
_LONGEST_FORM = 4096
LONGEST_ANSWER = 30.0  # seconds
_AT_ONCE = 4  # answers for one user; their others wait, and leave the threads to other users


def application(logins: Logins, prefix: str = "") -> Starlette:
    """It answers both under `prefix` and without it."""
    tabs, turns = Tabs(), WeakValueDictionary[tuple[str, str], asyncio.Semaphore]()
    html = Path(__file__).with_name("index.html").read_text("utf-8")

    async def in_turn(request: Request, work: Callable[[Visitor], Response]) -> Response:
        """A tab says who it is: by its key or, behind a login proxy, by the name in its heading."""
        form, name = await _form(request), _proxys_name(request, logins.header)
        tab = form.get("tab") or _tab(request)
        if name and tab and tab != name:
            raise HTTPException(401, f"the login is now {name}", _BEARER)
        token = "" if name else tabs.token(request, tab) if tab else _token(request, form)

        def run() -> Response:
            visitor = logins.by_name(name) if name else logins.by_token(token) if token else None
            if visitor is None:
                raise HTTPException(401, "this needs a valid token", _BEARER)
            with duck.time_limit(LONGEST_ANSWER):
                return work(visitor)

        turn = turns.setdefault((name, token), asyncio.Semaphore(_AT_ONCE))
        async with turn:
            return await run_in_threadpool(run)

    async def page(request: Request) -> Response:
        """A token is traded for a tab's key before any script runs."""
        is_browser = request.method == "POST" or "text/html" in request.headers.get("accept", "")
        token = (await _form(request)).get("token") or request.query_params.get("token")
        if not (is_browser and token):
            return HTMLResponse(html, headers=_HEADERS)
        is_valid = await run_in_threadpool(logins.by_token, token)
        response = tabs.sign_in(request, token) if is_valid else RedirectResponse("?tab=refused", 303)
        # Firefox ignores the page's opener policy, but cuts other windows' handles on the way from this one to that.
        response.headers.update(_HEADERS | {"Cross-Origin-Opener-Policy": "same-origin"})
        return response

    def login(request: Request) -> Response:
        """Whom a page that is opening will show."""
        if name := _proxys_name(request, logins.header):
            return JSONResponse({"name": name, "by_proxy": True}, headers=_HEADERS)
        if not (visitor := logins.by_token(tabs.token(request, _tab(request)))):
            raise HTTPException(401, "this needs a valid token", _BEARER)
        return JSONResponse({"name": visitor.name}, headers=_HEADERS)

    def sign_out(request: Request) -> Response:
        tabs.sign_out(request, _tab(request))
        return JSONResponse({}, headers=_HEADERS)

    async def answer(request: Request) -> Response:
        name, asked = request.path_params["request"], _asked(request)
        zone = request.headers.get("x-fsarchive-zone")
        return await in_turn(
            request,
            lambda visitor: JSONResponse(visitor.requests.answer(name, asked, zone), headers=_HEADERS),
        )

    async def download(request: Request) -> Response:
        return await in_turn(request, lambda visitor: _download(visitor.requests, request))

    routes: list[BaseRoute] = [
        Route("/", page, methods=["GET", "POST"]),
        _constant("/page.js", assets.script("page.js"), "text/javascript"),
        _constant("/page.css", assets.styles(), "text/css"),
        Route("/login", login),
        Route("/sign-out", sign_out, methods=["POST"]),
        Route("/api/{request}", answer),
        Route("/download/{name}", download, methods=["GET", "POST"]),
    ]
    return Starlette(
        routes=[*routes, Mount(prefix, routes=routes)] if prefix else routes,
        exception_handlers=dict.fromkeys((ArchiveError, HTTPException, Exception), _refuse),
    )


def _constant(path: str, text: str, media_type: str) -> Route:
    return Route(path, lambda _: Response(text, media_type=media_type, headers=_HEADERS))


def _asked(request: Request) -> dict[str, str]:
    return {key: value for key, value in request.query_params.items() if key != "token"}


def _proxys_name(request: Request, header: str | None) -> str:
    """Exactly as it was sent: a name that is tidied could become someone else's."""
    named = request.headers.getlist(header) if header else []
    if len(named) > 1:
        raise HTTPException(400, f"the header {header} was sent twice; the proxy must replace it")
    return named[0].encode("latin-1").decode(errors="replace") if named else ""


def _tab(request: Request) -> str:
    return unquote(request.headers.get("x-fsarchive-tab", ""))


def _token(request: Request, form: dict[str, str]) -> str:
    bearer = unquote(request.headers.get("authorization", "").partition("Bearer ")[2])
    return form.get("token") or bearer or request.query_params.get("token", "")


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for block in request.stream():
        if len(body := body + block) > _LONGEST_FORM:
            raise HTTPException(413, "the form holds more than a token")
    return dict(parse_qsl(body.decode("latin-1")))


def _download(requests: Requests, request: Request) -> Response:
    name = request.path_params["name"]
    if name == "file":
        name, file = requests.open_file(_asked(request))
        size = file.seek(0, 2)
        file.seek(0)
        return _attachment(name, iter(lambda: file.read(1 << 20), b""), {"Content-Length": str(size)})
    listed, _, ending = name.partition(".")
    if ending not in _LIST_FORMATS:
        raise UsageError(f"a download is 'file', or a list that ends in .{', .'.join(_LIST_FORMATS)}")
    return _attachment(name, FORMATS[ending](requests.result(listed, _asked(request))), {})


def _attachment(name: str, blocks: Iterator[bytes], headers: dict[str, str]) -> Response:
    """Always to be saved, never shown: a stored page must not run as ours."""
    first = next(blocks, b"")  # while an error can still set the status
    readable = names.printable(name).replace("\\", "_")
    plain = re.sub(r"[^\w. -]", "_", readable, flags=re.ASCII)
    saved = {
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(readable, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return StreamingResponse(
        chain([first], blocks), media_type="application/octet-stream", headers=_HEADERS | saved | headers
    )


def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, _HEADERS | dict(error.headers or {}))
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    text = str(error) if isinstance(error, ArchiveError) else "the server failed; its log says why"
    return JSONResponse({"error": names.printable(text)}, status, _HEADERS)
