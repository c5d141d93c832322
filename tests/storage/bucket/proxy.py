"""A proxy on loopback that counts requests, and can slow down, refuse, drop and repeat them."""

import socket
import time
from contextlib import nullcontext, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from threading import Lock, Thread

FAULTS = ("slow", "throttled", "failed", "request lost", "reply lost", "reply cut", "repeated")


class Proxy(ThreadingHTTPServer):
    """`rule` is given each request's method and path, and returns a fault or None."""

    request_queue_size = 256

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.port = port, self.server_address[1]
        self.rule, self.delay, self.ignores_conditions = lambda *_: None, 0, False
        self.requests, self.bytes_down, self.bytes_up = [], 0, 0
        self.on_block = lambda *_: None  # gets the path and each block of a body, and may wait
        self.arrived, self.cut_off = [], []  # the paths and sizes of bodies
        self.conditions = Lock()  # moto checks a condition and writes in two steps
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def misbehave(self, seed, share=0.08):
        random = Random(seed)
        self.rule = lambda *_: random.choice(FAULTS) if random.random() < share else None

    def slow_down(self, rate):
        """All bodies share one line, of this many bytes a second."""
        line = Lock()

        def on_block(path, block):
            with line:
                time.sleep(len(block) / rate)

        self.on_block = on_block

    def reset(self):
        self.arrived, self.cut_off = [], []
        self.requests, self.bytes_down, self.bytes_up = [], 0, 0

    def close(self):
        self.shutdown()
        self.server_close()

    def server_bind(self):
        # As on a real line, little lies between the sender and what has been read.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
        super().server_bind()

    def handle_error(self, *_):
        """Clients are killed in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def serve(self):
        proxy, length = self.server, int(self.headers.get("Content-Length", 0))
        body = self.body(length)
        (proxy.arrived if len(body) == length else proxy.cut_off).append((self.path, len(body)))
        fault = proxy.rule(self.command, self.path) if len(body) == length else "request lost"
        proxy.requests.append(f"{self.command} {self.path}")
        proxy.bytes_up += length
        time.sleep(proxy.delay + 0.2 * (fault == "slow"))
        self.close_connection = fault in ("request lost", "reply lost", "reply cut")
        if fault in ("throttled", "failed", "forbidden"):
            status, code = {
                "throttled": (503, "SlowDown"),
                "failed": (500, "InternalError"),
                "forbidden": (403, "AccessDenied"),
            }[fault]
            text = f"<Error><Code>{code}</Code></Error>".encode()
            self.reply(status, [("Content-Length", str(len(text)))], text * (self.command != "HEAD"))
        elif fault != "request lost":
            for _ in range(1 + (fault == "repeated")):
                status, headers, data = self.forwarded(body)
            if fault != "reply lost":
                self.reply(status, headers, data[: len(data) // 2] if fault == "reply cut" else data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def body(self, length):
        body = bytearray()
        with suppress(ConnectionError):
            while block := self.rfile.read(min(1 << 16, length - len(body))):
                body += block
                self.server.on_block(self.path, block)
        return body

    def forwarded(self, body):
        proxy = self.server
        headers = {
            k: v
            for k, v in self.headers.items()
            if not (proxy.ignores_conditions and k.lower() == "if-none-match")
        }
        connection = HTTPConnection("127.0.0.1", proxy.target)
        with proxy.conditions if "If-None-Match" in self.headers else nullcontext():
            connection.request(self.command, self.path, body or None, headers)
            reply = connection.getresponse()
            data = reply.read()
        connection.close()
        dropped = ("connection", "transfer-encoding", *["content-length"] * (self.command != "HEAD"))
        kept = [(name, value) for name, value in reply.getheaders() if name.lower() not in dropped]
        return reply.status, kept + [("Content-Length", str(len(data)))] * (self.command != "HEAD"), data

    def reply(self, status, headers, data):
        self.server.bytes_down += len(data)
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
