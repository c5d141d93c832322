"""Running the web page on a thread of its own, so that a notebook or a script can go on."""

import errno
import ipaddress
import os
import re
import socket
import ssl
import threading
from pathlib import Path
from urllib.parse import unquote

import uvicorn

from fsarchive.errors import SystemFailure, UsageError, option, system_errors
from fsarchive.posix import identity
from fsarchive.ui.web.app import Logins, application
from fsarchive.ui.web.listening import Listening, PathLike

USUAL_PORT = 8420


class Server:
    """A running server. `url` carries the token."""

    def __init__(self, logins: Logins, token: str, where: Listening) -> None:
        origin, prefix = _split_base_url(where.base_url or "")
        config = uvicorn.Config(
            application(logins, unquote(prefix)),  # routes are matched against the decoded path
            access_log=False,  # an address may hold a token
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
            h11_max_incomplete_event_size=1 << 20,  # a path can be far longer than PATH_MAX
        )
        config.load()
        config.ssl = _tls(where.cert, where.key)
        self._socket, bind = where.socket, where.bind
        self._listener = (
            _listen(bind, where.port)
            if where.socket is None
            else _listen_at(where.socket, where.socket_group)
        )
        address, port = self._listener.getsockname()[:2] if where.socket is None else (bind, 80)
        self.port: int = port
        self.is_exposed = not (where.cert or ipaddress.ip_address(address).is_loopback)
        host = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else bind
        origin = (
            origin
            or f"{'https' if where.cert else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        )
        self.token, self.url = token, f"{origin}{prefix}/?token={token}"
        self._server = uvicorn.Server(config)
        self._ended = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            self._server.run([self._listener])
        finally:
            self._ended.set()

    def wait(self) -> None:
        """Until it is stopped."""
        # Not `Thread.join`: once a signal has interrupted that, Python takes the thread for ended.
        self._ended.wait()

    def stop(self) -> None:
        self._server.should_exit = True
        self.wait()
        self._listener.close()
        if self._socket is not None:
            Path(self._socket).unlink(missing_ok=True)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Server {self.url}>"


def _split_base_url(base_url: str) -> tuple[str, str]:
    parts = re.fullmatch(r"(https?://[^/?#\s]+(?=/|$))?((?:[\w./~@+-]|%[0-9A-Fa-f]{2})*)", base_url, re.ASCII)
    path = unquote(parts[2]) if parts else ""
    # Braces would stand for a route's parameters.
    if not parts or re.search("//|[{}]", path) or {".", ".."} & set(path.split("/")):
        raise UsageError(
            f"{option('base_url')} is a path such as /files/, or a whole address; not '{base_url}'"
        )
    return parts[1] or "", f"/{parts[2].strip('/')}".rstrip("/")


def _tls(cert: PathLike | None, key: PathLike | None) -> ssl.SSLContext | None:
    if cert is None:
        if key is not None:
            raise UsageError(f"{option('key')} needs {option('cert')}")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with system_errors(f"read {' and '.join(str(path) for path in (cert, key) if path)}"):
        try:
            context.load_cert_chain(os.path.expanduser(cert), key and os.path.expanduser(key))
        except ssl.SSLError:
            raise UsageError(
                f"{option('cert')} and {option('key')} must be a certificate and its private key, in PEM form"
            ) from None
    return context


def _listen_at(path: PathLike, group: str | None) -> socket.socket:
    """Nobody can connect before it listens, and by then only its owner and the named group may."""
    gid, path = -1 if group is None else identity.assignable_group(group), os.fspath(path)
    with system_errors(f"listen on {path}"), socket.socket(socket.AF_UNIX) as probe:
        if Path(path).is_socket() and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)  # left by a server that was killed
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        os.chown(path, -1, gid)
        os.chmod(path, 0o600 if group is None else 0o660)
        listener.listen()
    return listener


def _listen(bind: str, port: int | None) -> socket.socket:
    """With no port, the usual one, so that bookmarks last; if that is taken, any."""
    if port is not None and not 0 <= port <= 65535:
        raise UsageError(f"{option('port')} is a number from 0 to 65535, not {port}")
    if not bind.strip():
        raise UsageError(f"{option('bind')} is empty; 0.0.0.0 stands for every address")
    family = socket.AF_INET6 if ":" in bind else socket.AF_INET
    wanted = USUAL_PORT if port is None else port
    try:
        listener = socket.create_server((bind, wanted), family=family)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None)
        if port is None and code == errno.EADDRINUSE:
            return _listen(bind, 0)
        reason = os.strerror(code) if code and code > 0 else "no such address"
        raise SystemFailure(f"cannot listen on {bind}, port {wanted}: {reason}") from error
    # Connections inherit this; without it each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
