"""Where and how the web page listens."""

import os
from dataclasses import dataclass
from typing import Annotated

from fsarchive.errors import UsageError, option
from fsarchive.options import Help

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Listening:
    bind: Annotated[str, Help("The address to listen on; by default 127.0.0.1.", "ADDRESS")] = "127.0.0.1"
    port: Annotated[int | None, Help("By default 8420, or any free one if that is taken.", "N")] = None
    base_url: Annotated[str | None, Help("Behind a proxy, the page's path or whole address.", "URL")] = None
    cert: Annotated[PathLike | None, Help("Serve HTTPS with this PEM certificate.", "FILE")] = None
    key: Annotated[PathLike | None, Help("Its private key, if in a file of its own.", "FILE")] = None
    socket: Annotated[PathLike | None, Help("Listen on this Unix socket, for a proxy.", "PATH")] = None
    socket_group: Annotated[str | None, Help("The proxy's Unix group, which may open it.", "G")] = None
    user_header: Annotated[
        str | None, Help("On the socket, take the user's name from this header, in place of a token.", "NAME")
    ] = None

    def __post_init__(self) -> None:
        if self.socket is None and (self.user_header or self.socket_group):
            raise UsageError(
                f"{option('user_header')} and {option('socket_group')} need {option('socket')}: "
                "on a port, anyone could send the header"
            )
        if self.socket is not None and (self.port is not None or self.bind != Listening.bind):
            raise UsageError(f"{option('socket')} takes the place of {option('bind')} and {option('port')}")
