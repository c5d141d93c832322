"""The command that serves the browser as a web page."""

from contextlib import suppress

from fsarchive.cli.call import Call
from fsarchive.cli.commands import command
from fsarchive.cli.output import (
    say,
)
from fsarchive.ui.web.listening import Listening


@command()
def serve(call: Call) -> None:
    """Browse the archive on a read-only web page.

    \b
    fsarchive serve
    fsarchive serve --bind 0.0.0.0 --port 8443 --cert cert.pem --key key.pem
    """
    server, where = call.arc.serve(**call.given), Listening(**call.given)
    with server, suppress(KeyboardInterrupt):
        if server.is_exposed:
            say("Warning: without --cert, the token and all that is browsed cross the network unencrypted.")
        listening = f"Listening on {where.socket or f'{where.bind}, port {server.port}'}; Ctrl-C stops."
        if where.user_header:
            say(listening)
        else:
            say(f"{listening} Whoever has this address can read the archive:")
            print(server.url, flush=True)
        server.wait()
