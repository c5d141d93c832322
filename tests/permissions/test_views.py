"""`--as`, users of the page, and what the admin is told."""

import errno
import grp
import json
import os
import shutil
from itertools import product

import fsspec
import pytest

import fsarchive
from fsarchive.storage import duck
from fsarchive.ui.browse import requests
from tests.access.people import ANN, BOB, EVE, give, homes, listed
from tests.archives import Machine, holds
from tests.repository.test_golden import GOLDEN
from tests.soak import long
from tests.support import HOST, column, make, only, relative
from tests.ui.test_serve import fetch


@pytest.fixture
def scanned(arc, top):
    arc.ingest(homes(top), content="store")
    return arc


def view(arc, person, **options):
    return fsarchive.open(arc.path, as_user=str(person), **options)


def test_a_home_folder_at_711_hides_only_the_other_homes(scanned, top, cli):
    assert relative(view(scanned, ANN).find(kind="file"), top) == ["home/ann/notes", "pub/key", "pub/readme"]
    assert cli("cat", top / "pub/key", "--as", str(BOB)).out == "key"
    assert "may not read" in cli("cat", top / "pub/key", "--as", str(ANN), status=1).err
    hidden, missing = (cli("ls", top / "home" / name, "--as", str(ANN), status=1) for name in ("bob", "zed"))
    assert hidden.err == missing.err.replace("zed", "bob")
    assert "no Unix account" in cli("ls", top, "--as", "nobody-at-all", status=2).err


def test_a_closed_folder_shows_its_own_attributes_and_no_size(scanned, top):
    (top / "home").chmod(0o755)
    scanned.ingest(top)
    rows = view(scanned, ANN).ls(top / "home").select("name", "uid", "closed", "total_size").rows()
    assert sorted(rows) == [("ann", ANN.uid, False, 6), ("bob", BOB.uid, True, None)]
    assert only(view(scanned, ANN).du(top, depth=0).select("complete")) == {"complete": False}


def test_closing_a_folder_closes_its_history_and_its_deleted_files(scanned, top):
    first = only(scanned.scans())["id"]
    (top / "pub/readme").unlink()
    scanned.ingest(top)
    assert "pub/readme" in relative(view(scanned, EVE).find(at=first), top)
    (top / "pub").chmod(0o700)
    scanned.ingest(top)
    assert relative(view(scanned, EVE).find(all_versions=True, kind="file"), top) == []
    with pytest.raises(fsarchive.ArchiveError):
        view(scanned, EVE).stat(top / "pub/readme", at=first)


def test_a_folder_above_the_root_counts_as_it_is_at_each_scan(arc, top):
    root = make(top, {"way/data/f": "x"}) / "way/data"
    for mode, acl, expected in ((0o755, None, 1), (0o700, None, 0), (0o700, f"u:{EVE.uid}:rx", 1)):
        give(top / "way", BOB, mode, acl)
        arc.ingest(root)
        assert len(view(arc, EVE).find("f")) == expected


def test_restore_writes_only_what_the_user_could_read(scanned, top, tmp_path):
    restored = view(scanned, ANN).restore(top, tmp_path / "out")
    written = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert sorted(path.name for path in written) == ["notes", "readme"] and restored.problems


def test_a_view_says_what_can_be_compared(arc, top):
    arc.ingest(make(top, {"a/f": "same", "b/f": "same"}))
    assert "\nOnly files that were hashed" in view(arc, ANN).compare(top / "a", top / "b").verdict


def test_nothing_is_safe_to_delete_on_a_partial_view(arc, top, cli):
    make(top, {"a/f": "same", "a/shut/only": "only", "b/f": "same", "b/shut": {}})
    for name in "ab":
        (top / name / "shut").chmod(0o700)
    arc.ingest(top, content="hash")
    assert not view(arc, ANN).compare(top / "a", top / "b").contained
    for folders in (False, True):
        assert not any(column(view(arc, ANN).duplicates(folders=folders), "redundant"))
    assert cli("duplicates", "-0", "--as", str(ANN), status=2).out == ""


def test_a_view_changes_nothing(scanned, top):
    as_ann = view(scanned, ANN)
    for step in (lambda: as_ann.ingest(top), lambda: as_ann.forget(top, yes=True), as_ann.vacuum):
        with pytest.raises(fsarchive.UsageError, match="read-only"):
            step()


def test_uids_apply_to_this_host_and_those_that_are_named(arc, cli):
    Machine(HOST).scan(arc)
    Machine("nas").scan(arc)
    assert view(arc, ANN).hosts == [HOST] and view(arc, ANN, as_hosts="nas").hosts == [HOST, "nas"]
    assert "--as-host nas" in cli("ls", "--as", str(ANN)).err


def test_a_listings_group_and_other_bits_count_only_on_the_admins_word(arc, top, tmp_path, cli):
    give(make(top, {"d/shut/f": "x"}) / "d/shut", ANN, 0o700, f"u:{EVE.uid}:rx")
    os.chown(top / "d/shut", -1, BOB.gids[0])  # the ACL's mask looks like that group's bits

    def found(*options):
        cli("import", listed(top / "d", tmp_path), *options)
        return len(view(arc, BOB).find("f"))

    assert [found(), found("--no-acls"), found(), found("--acls")] == [0, 1, 1, 0]


@pytest.mark.parametrize("other", ["home", "home/ann/sibling"])
def test_the_folders_above_a_listing_count_once_any_source_has_recorded_them(arc, top, tmp_path, other):
    give(make(top, {"home/ann/work/f": "x", "home/ann/sibling/g": "y"}) / "home/ann", ANN, 0o700)
    arc.import_(listed(top / "home/ann/work", tmp_path), no_acls=True)
    assert len(view(arc, EVE).find("f"))
    arc.ingest(top / other)
    assert [len(view(arc, person).find("f")) for person in (ANN, EVE)] == [1, 0]
    if other == "home":
        shutil.rmtree(top / "home/ann")
        arc.ingest(top / other, yes=True)
        assert not len(view(arc, EVE).find("f"))


@pytest.mark.parametrize(
    ("refused", "has_acl"),
    [("system.nfs4_sacl", True), ("system.nfs4_dacl", True), ("system.posix_acl_access", None)],
)
def test_an_acl_that_cannot_be_read_does_not_make_the_others_absent(arc, top, monkeypatch, refused, has_acl):
    def getxattr(path, key, real=os.getxattr, **options):
        if key == refused:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        return real(path, key, **options)

    give(make(top, {"d/f": "x"}) / "d", ANN, 0o755, f"u:{EVE.uid}:-")
    monkeypatch.setattr(os, "getxattr", getxattr)
    monkeypatch.setattr(
        os, "listxattr", lambda *a, real=os.listxattr, **o: [*real(*a, **o), refused] if real(*a, **o) else []
    )
    arc.ingest(top)
    assert only(arc.stat(top / "d"))["has_acl"] is has_acl and not len(view(arc, EVE).find("f"))


@pytest.mark.parametrize(
    ("mode", "group", "expected"),
    [(0o2730, 6010, ["mine"]), (0o1733, 0, ["mine"]), (0o710, 6010, ["mine"]), (0o711, 0, ["mine", "team"])],
)
def test_who_may_enter_but_not_list_sees_no_files_of_others(arc, top, mode, group, expected):
    box = make(top, {"box/mine": "1", "box/theirs": "2", "box/team": {}}) / "box"
    for name, owner in (("mine", ANN), ("theirs", BOB), ("team", BOB)):
        os.chown(box / name, owner.uid, 6010)
    os.chown(box, 0, group)
    box.chmod(mode)
    arc.ingest(top)
    assert sorted(column(view(arc, ANN).ls(box), "name")) == expected


def test_each_owners_page_holds_only_their_view(arc, top, tmp_path, cli):
    make(top, {"home/notes": "1", "hr/dismissal/mail": "22", "hr/other": "333"})
    for path, owner in (("home/notes", ANN), ("hr/dismissal/mail", ANN), ("hr/other", BOB)):
        give(top / path, owner, 0o644)
    (top / "hr").chmod(0o700)
    arc.ingest(top)
    said = cli("report", "summary", top, "--each", "owner", "-o", tmp_path / "pages")
    [page] = (tmp_path / "pages").iterdir()
    assert "notes" in page.read_text() and "dismissal" not in page.read_text()
    assert f"No page is made for {BOB.uid}" in said.out + said.err


def test_only_the_owner_passes_where_the_rights_are_unknown(arc, tmp_path, cli):
    listing = f"path,kind,uid\n/d,dir,{ANN.uid}\n/d/f,file,{ANN.uid}\n"
    arc.import_(make(tmp_path, {"list.csv": listing}) / "list.csv", host=HOST)
    assert [len(view(arc, person).find("f")) for person in (ANN, BOB)] == [1, 0]
    assert "permissions are not known" in cli("ls", "--as", str(BOB)).err


def test_a_format_1_scan_shows_a_stranger_nothing():
    old = fsarchive.open(GOLDEN / "format-1")
    assert len(old.find()) and not len(view(old, EVE, as_hosts=old.hosts).find(kind="file"))


def test_labels_and_secured_columns_apply_on_top(scanned, top):
    scanned.ingest(top / "home/ann", vis="hr")
    assert [len(view(scanned, ANN, auths=auths).find("notes")) for auths in ("", "hr")] == [0, 1]
    assert not len(view(scanned, BOB, all_auths=True).find("notes"))
    scanned.columns("secure", f"[uid, owner] secure by group:{grp.getgrgid(0).gr_name} perm:640", name="who")
    assert len(view(scanned, BOB).find("diary")) == 1
    with pytest.raises(PermissionError, match="who"):
        list(view(scanned, BOB).sql("select uid from files"))


def test_each_token_gets_the_view_that_users_add_names(scanned, top, cli):
    def files(*arguments):
        added = cli("users", "add", *arguments)
        found = fetch(server.url, "api/search", token=added.out.strip(), search="*y", place=f"{HOST}:{top}")
        return sorted(row["name"] for row in json.loads(found.body)["rows"]), added.err

    with scanned.serve(port=0) as server:
        for arguments, expected, said in (
            (["visitor"], ["key"], "a stranger"),
            (["nobody"], ["key"], "the Unix account nobody"),
            (["bob", "--as", str(BOB)], ["diary", "key"], f"uid {BOB.uid}"),
            (["steward", "--all"], ["diary", "key"], "a steward"),
        ):
            names, message = files(*arguments)
            assert names == expected and said in message
        token = scanned.users("add", "ann", as_user=str(ANN))
        assert fetch(server.url, "download/file", token=token, place=f"{HOST}:{top}/pub/key").status == 403


def test_a_query_past_the_time_limit_is_stopped(arc):
    with duck.time_limit(0.2), pytest.raises(fsarchive.ArchiveError, match=r"0\.2"):
        arc._state().fetch("select count(*) from range(1e13::bigint) where hash(range) = 1")


def test_the_owner_is_told_of_labelled_sources_left_out_and_a_guest_is_not(arc, root, cli):
    arc.ingest(make(root, {"open": "1", "hr/pay": "22"}))
    arc.ingest(root / "hr", vis="hr")
    assert "--all-auths" in cli("du", root).out + cli("du", root).err
    assert only(fsarchive.open(all_auths=True).du(root, depth=0))["total_size"] == 3
    for arguments in (["--all-auths"], ["--as", f"{os.getuid()}:"]):
        shown = cli("du", root, *arguments)
        assert "label" not in shown.out + shown.err


def test_share_says_what_the_group_could_not_see_on_the_disk(scanned, top, cli):
    group = grp.getgrall()[1].gr_name
    refused = cli("share", "--group", group, status=1).err
    assert "4 entries" in refused and "3 stored files" in refused
    assert scanned.path.stat().st_mode & 0o070 == 0
    cli("share", "--group", group, "--yes")
    assert scanned.path.stat().st_mode & 0o070


@long
@pytest.mark.parametrize("action", ["secure", "drop"])
@pytest.mark.parametrize(
    "columns", ["owner, uid, gid, mode", "size, allocated", "mtime, atime, md5, sha256", "inode"]
)
def test_the_page_answers_every_request_without_some_columns(arc, action, columns):
    machine = Machine(HOST)
    first = machine.scan(arc, content="hash")
    machine.scan(arc, [("a/new", b"kept")], content="hash")
    arc.columns(
        "secure", f"[{columns}] secure by group:{grp.getgrgid(os.getgid()).gr_name} perm:640", name="some"
    )
    if action == "drop":
        arc.columns("drop", "some", yes=True)
    asked = [
        {"place": f"{HOST}:/r"},
        {"place": f"{HOST}:/r/a/new"},
        {"place": f"{HOST}:/r", "since": first.id},
        {"place": f"{HOST}:/r", "colour": "age", "filters": '{"owner": "ann", "age": null}'},
    ]
    token = arc.users("add", "ann", **({"all": True} if action == "drop" else {"as_user": "1001:100"}))
    with arc.serve(port=0) as server:
        for request, params in product((*requests._LISTS, *requests._OTHERS), asked):
            answer = fetch(server.url, f"api/{request}", token=token, search="e", **params)
            assert answer.status < 500, (request, params, answer.body)
        assert json.loads(fetch(server.url, "api/search", token=token, search="new").body)["count"] == 1


def readable(arc, person):
    """Every stored file that the user can get, at any time."""
    seen = view(arc, person)
    versions = seen.sql("select path, valid_from from versions where sha256 is not null").rows()
    return {seen.cat(path, at=time) for path, time in versions}


def test_a_folder_that_gives_names_but_cannot_be_entered_is_closed(arc, top):
    (make(top, {"d/f": "x"}) / "d").chmod(0o744)
    arc.ingest(top)
    assert f"{top}/d/f" not in EVE.entries(top) and not EVE.cat(top / "d/f")
    assert only(view(arc, EVE).ls(top).select("name", "closed")) == {"name": "d", "closed": True}


@pytest.mark.parametrize(
    "sources", [["."], [".", "p/x"], ["p/y", "p/x"]], ids=["refresh", "nested", "siblings"]
)
def test_any_scan_beneath_a_folder_tells_that_it_was_closed_or_opened(arc, top, sources):
    make(top, {"p/x/old": "old", "p/y/f": "f"})
    for number, source in enumerate(sources):
        arc.ingest(top / source, content="store", exclude=[f"{number}.tmp"])
    (top / "p").chmod(0o700)
    arc.ingest(make(top, {"p/x/new": "new"}) / "p/x")
    assert readable(arc, EVE) == set() and not any(column(view(arc, EVE).sql("from directories"), "complete"))
    (top / "p").chmod(0o755)
    for source in {sources[0], sources[-1]}:
        arc.ingest(top / source)
    assert relative(view(arc, EVE).find(kind="file"), top) == ["p/x/new", "p/x/old", "p/y/f"]


def test_a_closed_folder_is_not_passed_over_in_silence(scanned, top, tmp_path, cli):
    as_eve = "--as", str(EVE)
    assert "may not list" in cli("restore", top / "home", tmp_path / "out", *as_eve, status=3).err
    assert "could not list" in cli("export", "--format", "sha256sum", "--under", top, *as_eve, status=1).err
    assert "read_error" in cli("export", "--format", "ncdu", "--under", top, *as_eve).out


def test_a_home_in_a_folder_that_cannot_be_listed_is_whole(scanned, top, tmp_path):
    for reader in (view(scanned, ANN), fsarchive.open(view(scanned, ANN).export(tmp_path / "ann.fsa"))):
        assert not reader.restore(top / "home/ann", tmp_path / "out").problems
        assert b"notes" in b"".join(reader.listing("sha256sum", top / "home/ann"))
        assert reader.restore(top / "home", tmp_path / "all").problems


def test_a_users_export_can_be_merged(scanned, top, tmp_path):
    other = fsarchive.open(tmp_path / "other.fsa", create=True)
    other.merge(view(scanned, ANN).export(tmp_path / "ann.fsa"))
    assert relative(other.find(kind="file"), top) == ["home/ann/notes", "pub/key", "pub/readme"]


def test_fsspec_takes_a_user(scanned, top):
    files = fsspec.filesystem("fsarchive", archive=scanned.path, as_user=str(ANN))
    assert files.cat(f"{top}/pub/readme") == b"all"
    with pytest.raises(PermissionError):
        files.cat(f"{top}/pub/key")


def test_an_error_names_no_hidden_target_of_a_link(scanned, top, cli):
    (top / "home/bob/link").symlink_to("diary")
    assert "diary" not in cli("ls", f"{top}/home/bob/link/", "--as", str(ANN), status=1).err


def test_my_files_names_the_folders_that_hold_them(scanned, top):
    places = view(scanned, BOB).requests.answer("mine", {})["places"]
    assert [(row["path"], row["size"]) for row in places] == [(f"{top}/home/bob", 6), (f"{top}/pub", 3)]


@pytest.mark.parametrize("opened_by", ["chmod", "another folder"])
def test_tags_from_the_time_that_a_folder_was_closed_stay_hidden(arc, top, tmp_path, opened_by):
    (make(top, {"closed/layoffs": {}, "closed/stays": {}}) / "closed").chmod(0o700)
    arc.ingest(top)
    arc.tag("add", top / "closed/layoffs", project="secret")
    for value in ("secret", "known"):
        arc.tag("add", top / "closed/stays", project=value)
    (top / "closed/layoffs").rmdir()
    if opened_by == "chmod":
        arc.ingest(top)
    else:
        shutil.rmtree(top / "closed")
        make(top, {"closed/stays": {}})
    (top / "closed").chmod(0o755)
    arc.ingest(top)
    assert column(view(arc, EVE).sql("from tag_history"), "value") == ["known"]
    exported = view(arc, EVE).export(tmp_path / "export.fsa")
    assert not holds(exported, "secret") and not holds(exported, "layoffs")
