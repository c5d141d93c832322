"""A proxy on loopback, through which one upload at a time is counted, slowed down or cut off.

obstore tells nothing of a request until it ends, and cannot stop one. Presigned URLs would let another client
send the body, but not every kind of credentials can sign them, and they cannot carry S3's checksum header.
TLS passes through unopened.
"""

import os
import re
import secrets
import socket
import time
from base64 import b64encode
from contextlib import suppress
from ipaddress import ip_address, ip_network
from threading import Thread
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from fsarchive.storage.bucket import timeouts
from fsarchive.storage.uplink import POLL, UPLINK

_MOST_UNSENT = 128 << 10  # bytes in the kernel's buffer, where their progress cannot be seen
_LONGEST_HEAD = 64 << 10


class Relay:
    def __init__(self) -> None:
        self.stalls, self.is_cut = 0, False
        self.trouble = ""  # why the latest connection could not be made
        self._listener = socket.create_server(("127.0.0.1", 0))
        login = f"fsarchive:{secrets.token_hex(16)}"  # other users of the machine can reach the port
        self.url = f"http://{login}@127.0.0.1:{self._listener.getsockname()[1]}"
        self._credentials = _credentials(login)
        self._open: set[socket.socket] = set()
        Thread(target=self._listen, name="fsarchive-relay", daemon=True).start()

    def cut(self) -> None:
        """Nothing more gets through."""
        self.is_cut = True
        _shut(*self._open.copy())

    def close(self) -> None:
        self.cut()
        with suppress(OSError):  # wakes the listener
            socket.create_connection(self._listener.getsockname(), 1).close()
        self._listener.close()

    def _listen(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            client.settimeout(timeouts.STALL)
            request, headers = _head(client)
            given = re.search(rb"(?im)^proxy-authorization: (.*)\r\n", headers)
            if self.is_cut or not (given and secrets.compare_digest(given[1], self._credentials)):
                return
            try:
                server = _connected(client, request, headers.replace(given[0], b""))
            except OSError as error:
                self.trouble = error.strerror or str(error)
                return
            self.trouble = ""
            with server:
                self._open |= {client, server}
                try:
                    self._exchange(client, server)
                finally:
                    self._open -= {client, server}

    def _exchange(self, client: socket.socket, server: socket.socket) -> None:
        """Copy both ways, until one side closes or nothing has moved for too long."""
        moved_at = time.monotonic()

        def send() -> None:
            nonlocal moved_at
            buffer = memoryview(bytearray(UPLINK.block))
            with suppress(OSError):  # the server may have refused it early, and its reply says why
                while not self.is_cut and (data := buffer[: client.recv_into(buffer)]):
                    UPLINK.admit(len(data))
                    while data:
                        with suppress(TimeoutError):
                            data, moved_at = data[server.send(data) :], time.monotonic()
                _shut(server)

        client.settimeout(None)
        server.settimeout(POLL)
        (sender := Thread(target=send, daemon=True)).start()
        try:
            while time.monotonic() - moved_at < timeouts.STALL:
                with suppress(TimeoutError):
                    if not (reply := server.recv(1 << 16)):
                        return
                    client.sendall(reply)
                    moved_at = time.monotonic()
            self.stalls += 1
        finally:
            _shut(client, server)
            sender.join()


def can_relay() -> bool:
    """Only straight to the store, or to a proxy that the usual variables name and that speaks plain HTTP."""
    proxies = (getproxies().get(scheme, "") for scheme in ("http", "https", "all"))
    has_own = any(re.fullmatch("(AWS|AZURE|GOOGLE)_PROXY_URL", name) for name in os.environ)  # obstore's
    return not has_own and all(proxy.startswith("http://") or "://" not in proxy for proxy in proxies)


def _head(client: socket.socket) -> tuple[str, bytes]:
    """A request's first line and its headers. The body stays unread."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n"):
        if len(head) > _LONGEST_HEAD or not (byte := client.recv(1)):
            raise ValueError
        head += byte
    request, _, headers = bytes(head).partition(b"\r\n")
    return request.decode(), headers


def _connected(client: socket.socket, request: str, headers: bytes) -> socket.socket:
    """A connection to the store, or to the user's own proxy, on which the request has begun."""
    method, target, version = request.split()
    is_tunnel = method == "CONNECT"
    url = urlsplit(f"https://{target}" if is_tunnel else target)
    proxy = _proxy_for(url)
    peer = proxy or url
    server = socket.create_connection((peer.hostname, peer.port or 80), timeouts.CONNECT)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(AttributeError, OSError):  # not every system has it
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _MOST_UNSENT)
    server.settimeout(timeouts.STALL)
    if proxy and proxy.username:
        login = unquote(f"{proxy.username}:{proxy.password or ''}")
        headers = b"Proxy-Authorization: %s\r\n%s" % (_credentials(login), headers)
    if is_tunnel and not proxy:
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    else:
        target = target if proxy else target.removeprefix(f"http://{url.netloc}")
        server.sendall(f"{method} {target} {version}\r\n".encode() + headers)
    return server


def _proxy_for(url: SplitResult) -> SplitResult | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc):
        return None
    for exempt in proxies.get("no", "").split(","):  # obstore also takes networks, such as 10.0.0.0/8
        with suppress(ValueError):
            if ip_address(url.hostname or "") in ip_network(exempt.strip(), strict=False):
                return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _credentials(login: str) -> bytes:
    return b"Basic " + b64encode(login.encode())


def _shut(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
