"""A disk that other users can reach, and nginx in front of its archive."""

import pwd
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests import system
from tests.access.people import ANN, Person, give, homes
from tests.sources.servers import free_port
from tests.support import CHECKOUT, output_of
from tests.system import program

_DAEMON = pwd.getpwnam("daemon")


@pytest.fixture
def top(disk):
    """The top of an empty disk, where other users can reach it."""
    system.linux(root=True)
    with tempfile.TemporaryDirectory() as folder, disk() as new:
        Path(folder).chmod(0o755)
        new.plug(Path(folder, "disk"))
        yield new.folder
        new.unplug()


@pytest.fixture
def site(arc, top, request):
    """The address of nginx, with the docs' first recipe or the one that the parameter names.

    It knows the users ann, daemon and root: by the password `word`, or by the cookie `session=NAME`.
    """
    give(homes(top) / "home/bob", Person(_DAEMON.pw_uid, (_DAEMON.pw_gid,)), 0o700)
    arc.ingest(top, content="store")
    arc.users("add", "ann", as_user=str(ANN))
    folder, port, login_port = top.parent, free_port(), free_port()
    hashed = output_of(program("openssl"), "passwd", "-apr1", "word").decode()
    (folder / "passwords").write_text(f"ann:{hashed}daemon:{hashed}root:{hashed}")
    recipes = re.findall(r"```nginx\n(.*?)```", (CHECKOUT / "docs/access.md").read_text(), re.DOTALL)
    [recipe] = (text for text in recipes if getattr(request, "param", "auth_basic") in text)
    recipe = re.sub(r"/run/fsarchive|/etc/nginx", str(folder), recipe).replace(":4180", f":{login_port}")
    login_service = (
        "if ($cookie_session !~ ^(ann|daemon|root)$) { return 401; } "
        "add_header X-Auth-Request-User $cookie_session always; return 202;"
    )
    (folder / "nginx.conf").write_text(
        f"user www-data; daemon off; pid {folder}/pid; events {{}} http {{ access_log off; "
        f"server {{ listen 127.0.0.1:{login_port}; location = /auth {{ {login_service} }} }} "
        # As on a site that lets its own network in without a login.
        f"server {{ listen 127.0.0.1:{port}; satisfy any; allow 127.0.0.1; {recipe} }} }}"
    )
    options = {"socket_group": "www-data", "user_header": "X-Remote-User", "base_url": "/files/"}
    nginx = [program("nginx"), "-c", folder / "nginx.conf", "-e", folder / "log"]
    with arc.serve(socket=folder / "web.sock", **options), subprocess.Popen(nginx) as process:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}/files/"
        process.terminate()
