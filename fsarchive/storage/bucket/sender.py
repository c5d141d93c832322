"""Sending one large object. It takes as long as it needs, and is cut off only if it stalls or is no longer wanted."""

import math
import os
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import wait
from typing import IO, Any

import obstore
from obstore.store import S3Store

from fsarchive.storage.bucket import timeouts
from fsarchive.storage.bucket.clients import Client
from fsarchive.storage.bucket.failures import Unreachable, translated
from fsarchive.storage.bucket.relay import Relay, can_relay
from fsarchive.storage.location import BucketUrl
from fsarchive.storage.uplink import POLL, UPLINK, in_background

Request = Callable[[Client], object]
Retried = Callable[[Callable[[], object]], object]
_IN_ONE_REQUEST = 64 << 20  # bytes
_FAST = 8 << 20  # bytes a second for one upload; at this speed a request ends long before its time limit


class _Route:
    """A way to the store. One with a relay is for one upload at a time."""

    def __init__(self, relay: Relay | None, options: dict[str, str], retries: Any = timeouts.RETRIES) -> None:
        self.relay, self._options, self._retries = relay, options, retries
        self._made: tuple[Client, Client] | None = None

    def client(self, usual: Client) -> Client:
        """The usual client, but with this route's options."""
        if not (made := self._made) or made[0] is not usual:
            arguments, keywords = usual.__getnewargs_ex__()  # type: ignore[no-untyped-call]
            options = keywords["client_options"] | self._options
            keywords |= {"client_options": options, "retry_config": self._retries}
            if isinstance(usual, S3Store):  # it gives its keys without the prefix, which some of them need
                keywords["config"] = {f"aws_{key}": value for key, value in keywords["config"].items()}
            made = self._made = usual, type(usual)(*arguments, **keywords)
        return made[1]


class Sender:
    """A relay costs processor time, which only a fast line would notice. So a fast line does without."""

    def __init__(self, url: BucketUrl, send: Callable[[Request], object], retried: Retried) -> None:
        """`send` makes a request with the usual client. `retried` repeats a call, and translates its errors."""
        self._url, self._send, self._retried = url, send, retried
        self._direct, self._idle = _Route(None, {}, timeouts.RETRIES | {"max_retries": 0}), deque[_Route]()
        self._is_fast = False

    def send(self, path: str, file: IO[bytes], is_unwanted: Callable[[], bool]) -> None:
        size, began = file.seek(0, os.SEEK_END), time.monotonic()
        if not (self._is_fast and UPLINK.limit == math.inf and self._sent_directly(path, file, is_unwanted)):
            self._send_watched(path, file, is_unwanted)
        self._is_fast = size >= _FAST * (time.monotonic() - began)

    def _sent_directly(self, path: str, file: IO[bytes], is_unwanted: Callable[[], bool]) -> bool:
        """One try. If the line has become slow or has failed, the relay finds out which."""
        if (size := file.seek(0, os.SEEK_END)) > _IN_ONE_REQUEST:
            return False
        try:
            self._send_by(self._direct, path, file, is_unwanted)
        except Unreachable:
            self._is_fast = False
            return False
        UPLINK.admit(size)
        return True

    def _send_watched(self, path: str, file: IO[bytes], is_unwanted: Callable[[], bool]) -> None:
        try:
            route = self._idle.pop()
        except IndexError:
            route = self._new_route()
        if route.relay:
            route.relay.stalls = 0
        else:
            UPLINK.admit(file.seek(0, os.SEEK_END))
        self._send_by(route, path, file, is_unwanted)
        self._idle.append(route)

    def _new_route(self) -> _Route:
        if not can_relay():  # the limit then holds only on average, and a stall cannot be seen
            return _Route(None, {"read_timeout": timeouts.UNWATCHED})
        weakref.finalize(self, (relay := Relay()).close).atexit = False
        # The relay reads only the first request of a connection, and would take an idle one for stalled.
        options = {"proxy_url": relay.url, "pool_max_idle_per_host": "0", "read_timeout": timeouts.NEVER}
        return _Route(relay, options)

    def _send_by(self, route: _Route, path: str, file: IO[bytes], is_unwanted: Callable[[], bool]) -> None:
        began, relay = time.monotonic(), route.relay
        sent = in_background(lambda: self._put(route, path, file))
        try:
            while not wait([sent], POLL).done:
                if is_unwanted() or UPLINK.is_overdue(began):
                    raise ConnectionAbortedError(f"the upload of {self._url / path} was stopped")
                if relay and relay.stalls >= timeouts.MOST_STALLS:
                    raise Unreachable(f"cannot reach {self._url}: an upload stalled {relay.stalls} times")
            if relay and relay.trouble and isinstance(sent.exception(), Unreachable):
                raise Unreachable(f"cannot reach {self._url}: {relay.trouble}")
            sent.result()
        except BaseException:
            if relay:
                relay.cut()
                sent.add_done_callback(lambda _: relay.close())  # until then, no other program gets its port
            raise

    def _put(self, route: _Route, path: str, file: IO[bytes]) -> None:
        def put(usual: Client) -> None:
            in_parts = file.seek(0, os.SEEK_END) > _IN_ONE_REQUEST
            file.seek(0)
            data, client = file if in_parts else file.read(), route.client(usual)
            obstore.put(client, path, data, use_multipart=in_parts, chunk_size=16 << 20, max_concurrency=4)

        if route is self._direct:
            with translated(self._url):
                self._send(put)
            return
        try:
            self._retried(lambda: self._send(put))
        except FileNotFoundError:  # the request that joins the parts was repeated, and found the upload gone
            self._retried(lambda: self._send(put))
