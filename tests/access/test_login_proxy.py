"""`serve --socket --user-header` behind a real nginx, with the configuration of the docs."""

import base64
import json
import pwd

import pytest

import fsarchive
from fsarchive.access import users
from fsarchive.repository.store import Store
from tests.access.people import EVE, Person, give
from tests.support import HOST
from tests.ui.test_serve import fetch


def password(login, word="word"):
    return {"Authorization": f"Basic {base64.b64encode(f'{login}:{word}'.encode()).decode()}"}


def homes_of(site, top, headers):
    answer = fetch(site, "api/tree", headers=headers, place=f"{HOST}:{top}/home")
    return [row["name"] for row in json.loads(answer.body)["rows"]] if answer.status == 200 else answer.status


@pytest.mark.parametrize(
    ("site", "signed_in"),
    [("auth_basic", password), ("auth_request", lambda login: {"Cookie": f"session={login}"})],
    indirect=["site"],
)
def test_the_login_decides_the_view(site, signed_in, arc, top):
    views = [homes_of(site, top, signed_in(login)) for login in ("ann", "daemon", "eve", "root")]
    assert views == [["ann"], ["bob"], 401, 403]
    for claim in (
        {"X-Remote-User": "daemon"},
        {"X-Auth-Request-User": "daemon"},
        password("daemon", "wrong"),
    ):
        assert homes_of(site, top, claim) == 401
        assert homes_of(site, top, claim | signed_in("ann")) == ["ann"]
    form = {"method": "POST", "body": "tab=ann", "place": f"{HOST}:{top}/pub/readme"}
    assert fetch(site, "download/file", headers=signed_in("ann"), **form).body == b"all"
    assert fetch(site, "download/file", headers=signed_in("daemon"), **form).status == 401
    arc.users("add", "root")
    assert sorted(homes_of(site, top, signed_in("root"))) == ["ann", "bob"]


@pytest.mark.parametrize("name", ["toor", "ROOT"])
def test_any_name_of_uid_0_has_to_be_added(arc, monkeypatch, name):
    """As with a second line in passwd, or a directory that ignores case."""
    arc.users("add", "root")
    monkeypatch.setattr(pwd, "getpwnam", lambda _: pwd.getpwuid(0))
    with pytest.raises(fsarchive.AccessError, match=f"users add {name}"):
        users.named(Store(arc.path), name)


def test_only_the_proxys_group_can_open_the_socket(site, top):
    proxy = Person(EVE.uid, (pwd.getpwnam("www-data").pw_gid,))
    assert [bool(each.find(top.parent / "web.sock", "-writable", "-print0")) for each in (EVE, proxy)] == [
        False,
        True,
    ]


def test_a_set_gid_folder_opens_the_socket_to_nobody(arc, top):
    give(top, EVE, 0o2755)
    with arc.serve(socket=top / "web.sock", user_header="X-Remote-User"):
        assert EVE.find(top / "web.sock", "-print0") and not EVE.find(
            top / "web.sock", "-writable", "-print0"
        )


def test_the_header_counts_on_no_port(arc):
    with pytest.raises(fsarchive.UsageError, match="need socket="):
        arc.serve(port=0, user_header="X-Remote-User")
    with arc.serve(port=0) as server:
        assert fetch(server.url, "api/start", token="", headers={"X-Remote-User": "root"}).status == 401
