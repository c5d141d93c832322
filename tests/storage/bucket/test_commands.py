"""An archive in a bucket does what one in a folder does."""

import io
import os
import re
import shlex
import shutil
import stat
from datetime import timedelta
from random import Random
from threading import Barrier

import duckdb
import pyarrow.parquet as pq
import pytest

import fsarchive
from fsarchive import errors
from fsarchive.contents import declared
from fsarchive.repository.store import Store
from fsarchive.storage.bucket import clients, ranges
from fsarchive.writing.writer import writing
from tests.archives import Machine, rows
from tests.soak import long
from tests.sources import servers
from tests.support import CHECKOUT, COMMAND, assert_matches, column, make, output_of, recipe
from tests.tables_by_hand import declare, values

LARGE = Random(1).randbytes(9 << 20)
DOCS = (CHECKOUT / "docs/buckets.md").read_text()


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def answers(arc):
    results = (
        arc.sql("from versions"),
        arc.du("nas:/", depth=9),
        arc.find("keep"),
        arc.diff(),
        arc.report("owners"),
        arc.duplicates(),
    )
    return [rows(result) for result in results]


@long
def test_every_command_through_a_bad_connection(bucket, arc, tmp_path):
    bucket.proxy.misbehave(seed=2)
    remote = fsarchive.open(bucket.url, create=True)
    for each in (arc, remote):
        nas = Machine("nas")
        for edits in ([("big", LARGE), ("f", b"1")], [("f", b"22"), ("secret", b"s")], [("f", b"333")]):
            nas.scan(each, edits)
        each.compact()
        each.prune(keep_last=2, yes=True)
        each.forget("nas:/r/secret", yes=True)
        each.vacuum(grace="0")
        each.restore("nas:/r", tmp_path / str(each is arc))
    assert [len(part) for part in answers(remote)] == [len(part) for part in answers(arc)]
    query = "select path, size, sha256, valid_from, valid_to from versions"
    assert rows(remote.sql(query)) == rows(arc.sql(query))
    assert files_in(tmp_path / "False") == files_in(tmp_path / "True") and remote.cat("nas:/r/big") == LARGE
    assert not remote.check(read_data=True) and remote.connect().sql("select count(*) from files").fetchall()


def test_the_command_line_and_a_widget(s3, root, cli, monkeypatch):
    monkeypatch.setenv("FSARCHIVE", s3.url)
    cli("ingest", make(root, {"d/f": "hello"}), "--content", "store")
    assert_matches(fsarchive.open(), root)
    assert cli("cat", root / "d/f").out == "hello"
    assert "ana" in cli("users", "add", "ana").out + cli("users", "list").out
    cli("sql", "select name from files", "-o", f"{s3.top}/out/names.parquet")
    assert pq.read_table(io.BytesIO(s3.get("out/names.parquet")))["name"].to_pylist() == ["f"]
    assert "d" in str(fsarchive.open().browse()._repr_mimebundle_())


def test_merge_union_and_export_in_both_directions(bucket, arc, tmp_path):
    (nas := Machine("nas")).scan(arc, [("big", LARGE)])
    remote = fsarchive.open(bucket.url, create=True)
    remote.merge(arc)
    nas.scan(arc, [("new", b"1")])
    bucket.proxy.reset()
    remote.merge(arc)
    assert bucket.proxy.bytes_up < len(LARGE) // 20
    Machine("usb").scan(remote)
    assert fsarchive.union([arc, bucket.url]).cat("usb:/r/a/keep") == b"usb"
    arc.merge(bucket.url)
    copies = arc.export(f"{bucket.top}/exported"), remote.export(tmp_path / "exported")
    for copy in (remote, *map(fsarchive.open, copies)):
        assert rows(copy.sql("from versions")) == rows(arc.sql("from versions")) and not copy.check(
            read_data=True
        )
    with pytest.raises(errors.UsageError, match="exists already"):
        arc.export(bucket.url)


def test_the_recipes_for_an_off_site_copy_and_for_getting_it_back(s3, root, tmp_path, cli, monkeypatch):
    def follow(title, machine):
        for name in ("FSARCHIVE", "FSARCHIVE_CACHE", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(make(tmp_path, {machine: {}}) / machine))
        monkeypatch.setenv("FSARCHIVE_HOST", machine)
        section = re.search(rf"(?s)## {title}\n(.*?)\n## ", DOCS)[1]
        script = "".join(re.findall(r"(?s)```sh\n(.*?)```", section))
        for old, new in (
            ("s3://backups/lab.fsa", s3.url),
            ("/data", root),
            ("/restored", tmp_path / "restored"),
        ):
            script = script.replace(old, str(new))
        output_of("bash", "-ec", f'fsarchive() {{ {shlex.join(COMMAND)} "$@"; }}\n{script}')

    make(root, {"f": "a password", "d/big": LARGE})
    follow("Keep an encrypted off-site copy", "laptop")
    assert not any(b"PAR1\x15" in data or b"laptop" in data for data in s3.objects().values())
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", (tmp_path / "laptop/.fsarchive-passphrase").read_text())
    shutil.rmtree(tmp_path / "laptop")
    follow("Get everything back", "new")
    assert files_in(tmp_path / "restored") == files_in(root)
    assert cli("cat", f"laptop:{root}/f").out == "a password"


def test_a_repair_and_a_merge_mend_a_copy_that_lost_its_packs(s3, arc):
    Machine("nas").scan(arc)
    (copy := fsarchive.open(s3.url, create=True)).merge(arc)
    for key in (key for key in s3.names() if "packs" in key):
        s3.remove(key)
    assert copy.check(read_data=True, repair=True)
    copy.merge(arc)
    assert copy.cat("nas:/r/b/keep") == b"kept" and not copy.check(read_data=True)


def test_other_engines_read_it(s3, root, moto):
    import s3fs

    fsarchive.open(s3.url, create=True).ingest(make(root, {"f": "1"}))
    stock = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    stock.register_filesystem(s3fs.S3FileSystem(**moto))
    assert stock.execute(fsarchive.open(s3.url).views()).sql("select name from files").fetchall() == [("f",)]
    exec(recipe("Reading the parts directly").replace("lab.fsa", s3.url), made := {})
    assert made["entries"]["name"].to_list() == [root.name, "f"]


def test_a_scan_of_the_bucket_leaves_the_archive_out(s3, moto):
    s3.put("photo", b"1")
    arc = fsarchive.open(s3.url, create=True)
    assert arc.ingest(s3.top, storage_options=moto).skipped == {"archive": 1}
    assert column(arc.find(kind="file")) == ["/photo"]


def test_a_label_keeps_to_its_prefix_and_a_policy_can_close_it(s3, root, tmp_path, monkeypatch):
    arc = fsarchive.open(s3.url, create=True, auths="hr")
    arc.compact(compression="none")
    arc.ingest(make(root / "hr", {"salaries": "the payroll"}), vis="hr", content="store")
    arc.ingest(make(root, {"open": "1"}))
    [prefix] = column(arc.sql("from sources where visibility = 'hr'"), "compartment")
    assert {
        key.split("/")[1] for key, data in s3.objects().items() if b"salaries" in data or b"payroll" in data
    } == {prefix}
    allowed = re.findall(r'"arn:aws:s3:::backups(/lab.fsa/[^"*]*)', DOCS)
    s3.proxy.rule = lambda method, path: (
        None if method == "GET" and ("list-type" in path or any(a in path for a in allowed)) else "forbidden"
    )
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "another user"))
    guest = fsarchive.open(s3.url, auths="hr")
    assert column(guest.sql("from files"), "name") == ["open"]
    with pytest.raises(errors.AccessError):
        guest.ingest(root)


def test_secured_columns_never_reach_a_bucket(s3, arc, root):
    hint = f"[owner] secure by group:{os.getegid()}"
    arc.columns("secure", hint)
    arc.ingest(make(root, {"f": "1"}))
    remote = fsarchive.open(s3.url, create=True)
    for step in (
        lambda: remote.columns("secure", hint),
        lambda: remote.share("root"),
        lambda: remote.merge(arc),
    ):
        with pytest.raises(errors.UsageError, match="Unix groups"):
            step()
    exported = fsarchive.open(arc.export(f"{s3.top}/exported"))
    assert list(exported.sql("select name, owner from files").rows()) == [("f", None)] and not remote.hosts


def test_an_export_to_a_bucket_that_needs_a_secured_column_is_refused(s3, arc, root):
    arc.columns("secure", f"[uid] secure by group:{os.getegid()}")
    arc.ingest(make(root, {"f": "1"}), content="hash")
    for options in ({"format": "ncdu"}, {"columns": "uid"}):
        with pytest.raises(errors.AccessError, match="cannot go to a bucket"):
            arc.export(f"{s3.top}/out", **options)
    arc.export(f"{s3.top}/sums", format="sha256sum")
    assert s3.names() == ["sums"]


def test_a_cache_that_cannot_be_made_is_named(s3, root, tmp_path, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_CACHE", str(make(tmp_path, {"file": ""}) / "file"))
    arc = fsarchive.open(s3.url, create=True)
    with pytest.raises(errors.SystemFailure, match="FSARCHIVE_CACHE"):
        arc.ingest(root)
    assert arc.ingest(root, temp_dir=tmp_path).status == "ok"


def test_the_cache_is_private_bounded_and_safe_to_spoil(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_CACHE_SIZE", "200K")
    arc, nas = fsarchive.open(s3.url, create=True), Machine("nas")
    for number in range(8):
        nas.scan(arc, [(f"f{number}", b"1")])
    expected, cached = answers(arc), list((tmp_path / "cache").rglob("*"))
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in cached)
    assert 0 < sum(path.stat().st_size for path in cached if path.is_file()) <= 200 << 10
    for path in filter(os.path.isfile, cached):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert answers(fsarchive.open(s3.url)) == expected


def test_another_machines_cache_loses_what_was_forgotten(s3, root, tmp_path, monkeypatch):
    def is_cached():
        return any(b"the secret name" in data for data in files_in(tmp_path / "cache").values())

    arc = fsarchive.open(s3.url, create=True)
    arc.compact(compression="none")
    arc.ingest(make(root, {"the secret name": "1", "other": "2"}))
    assert is_cached()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("FSARCHIVE_CACHE", str(tmp_path / "other cache"))
        fsarchive.open(s3.url).forget(root / "the secret name", yes=True)
    fsarchive.open(s3.url)
    assert not is_cached() and not any(b"the secret name" in data for data in s3.objects().values())


def test_a_warm_cache_saves_requests(s3, root):
    fsarchive.open(s3.url, create=True).ingest(make(root, {"f": "1"}))
    arc = fsarchive.open(s3.url)
    for step, most in ((lambda: arc.ingest(root), 25), (lambda: arc.ls(root).arrow(), 2)):
        s3.proxy.reset()
        step()
        assert len(s3.proxy.requests) <= most, s3.proxy.requests


def test_a_row_group_takes_one_request(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(ranges, "BLOCK", 16 << 10)
    files = [(f"d/{Random(n).randbytes(40).hex()}", b"") for n in range(2000)]
    Machine("nas").scan(fsarchive.open(s3.url, create=True), files, content="none")
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "empty"))
    s3.proxy.reset()
    assert len(fsarchive.open(s3.url).ls("nas:/r/d").arrow()) == 2000
    assert sum("current" in request for request in s3.proxy.requests) == 2  # with the footer


def test_a_restore_fetches_only_a_pack_that_it_mostly_needs_whole(s3, tmp_path):
    Machine("nas").scan(fsarchive.open(s3.url, create=True), [("big", LARGE), ("small", b"small")])
    for path, is_whole in (("/r/small", False), ("/r", True)):
        s3.proxy.reset()
        assert not fsarchive.open(s3.url).restore(f"nas:{path}", tmp_path / str(is_whole)).problems
        packs = [request for request in s3.proxy.requests if "packs" in request]
        assert len(packs) == len(set(packs)) if is_whole else s3.proxy.bytes_down < len(LARGE) * 2 // 3
    assert (tmp_path / "True/big").read_bytes() == LARGE


def test_a_restore_fetches_packs_side_by_side_but_not_for_files_in_place(s3, tmp_path, monkeypatch):
    monkeypatch.setattr("fsarchive.contents.reader._LARGEST_FETCHED_WHOLE", 0)
    arc, met = fsarchive.open(s3.url, create=True), Barrier(3)
    Machine("nas").scan(arc, [("big", LARGE)])
    footer = [None]

    def after_the_footer(method, path):
        return (footer.pop() if footer else met.wait(30) and None) if "packs" in path else None

    s3.proxy.rule = after_the_footer
    assert not arc.restore("nas:/r/big", tmp_path / "out", workers=1).problems and not met.broken
    s3.proxy.reset()
    assert fsarchive.open(s3.url).restore("nas:/r/big", tmp_path / "out").present == 1
    assert not any("packs" in request for request in s3.proxy.requests)


@pytest.mark.parametrize("fault", ["throttled", "failed", "request lost", "forbidden"])
def test_a_server_that_keeps_failing_gets_a_clear_error(bucket, root, monkeypatch, tmp_path, fault):
    monkeypatch.setitem(
        clients.RETRIES,
        "backoff",
        {"init_backoff": timedelta(0, 0, 1), "max_backoff": timedelta(0, 0, 9), "base": 2},
    )
    fsarchive.open(bucket.url, create=True).ingest(make(root, {"f": "1"}), content="store")
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "empty"))
    arc = fsarchive.open(bucket.url)
    bucket.proxy.rule = lambda method, path: fault if ".parquet" in path else None
    for step in (
        lambda: arc.ls(root).arrow(),
        lambda: arc.cat(root / "f"),
        lambda: arc.ingest(root),
        arc.check,
    ):
        with pytest.raises(errors.SystemFailure, match=r"credentials are wrong|cannot reach") as raised:
            step()
        assert servers.S3_SECRET not in str(raised.value) and servers.AZURE_KEY not in str(raised.value)
    bucket.proxy.rule = lambda *_: None
    assert not arc.check(read_data=True)


def test_mistakes_are_named_and_no_secret_is_shown(bucket, cli, root, monkeypatch):
    assert "there is no archive" in cli("-a", bucket.url, "ls", status=1).err
    assert (
        "does not exist; make it first"
        in cli("-a", f"{bucket.kind}://no-such/a", "ingest", root, status=1).err
    )
    assert "hunter2" not in cli("-a", "s3://key:hunter2@bucket/a", "ls", status=2).err
    bucket.put("taken/photo", b"1")
    assert "is not empty" in cli("-a", f"{bucket.top}/taken", "ingest", root, status=1).err
    cli("-a", bucket.url, "ingest", root)
    assert not any(
        secret.encode() in data
        for data in bucket.objects().values()
        for secret in (servers.S3_SECRET, servers.AZURE_KEY)
    )
    if bucket.kind == "az":
        wrong = os.environ["AZURE_STORAGE_CONNECTION_STRING"].replace(servers.AZURE_KEY, "d3Jvbmc=")
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", wrong)
        assert "credentials are wrong" in cli("-a", bucket.url, "ls", status=1).err


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL"])
def test_a_setting_with_a_line_end_is_refused(s3, monkeypatch, name):
    monkeypatch.setenv(name, os.environ.get(name, "hunter2") + "\r")
    with pytest.raises(errors.UsageError, match=r"line end|must be a URL") as raised:
        fsarchive.open(s3.url)
    assert "hunter2" not in str(raised.value)


def test_a_profile_gives_credentials_and_the_endpoint(s3, root, tmp_path, monkeypatch):
    settings = {name: os.environ[name] for name in s3.environment}
    for name in settings:
        monkeypatch.delenv(name)
    with pytest.raises(errors.AccessError, match="no credentials"):
        fsarchive.open(s3.url)
    lines = (
        f"{name.lower().replace('aws_endpoint', 'endpoint')} = {value}\n" for name, value in settings.items()
    )
    monkeypatch.setenv(
        "AWS_CONFIG_FILE", str(make(tmp_path, {"config": "[default]\n" + "".join(lines)}) / "config")
    )
    assert fsarchive.open(s3.url, create=True).ingest(root).status == "ok"


def test_nothing_is_written_into_an_archive(bucket, cli):
    remote = fsarchive.open(bucket.url, create=True)
    Machine("nas").scan(remote)
    for command in (
        ["ls", "-o", f"{bucket.url}/public/empty.parquet"],
        ["export", f"{bucket.url}/public/new"],
    ):
        assert "own files" in cli("-a", bucket.url, *command, status=2).err
    cli("-a", bucket.url, "ls", "-o", f"{bucket.url}.csv")
    assert not remote.check()


def test_views_sql_follows_the_derived_tables(s3):
    arc = fsarchive.open(s3.url, create=True)
    Machine("nas").scan(arc)

    def script():
        return Store(arc.path).backend.read("views.sql").decode()

    declare(arc)
    assert (values(arc), 'derived."about"' in script()) == ({"keep": "about keep"}, True)
    declare(arc, lambda name: {"another": 1}, version="2")
    assert '"another"' in script()
    with writing(Store(arc.path)) as writer:
        writer.commit(lambda head: [declared.without(head.catalog(), head.catalog().declared)])
    assert "derived." not in script()
