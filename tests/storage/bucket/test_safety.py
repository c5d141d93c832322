"""Races, kills, pauses and damage. `make soak` runs more of them."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import pytest

import fsarchive
from fsarchive import errors, times
from fsarchive.storage import destinations, location
from fsarchive.storage.bucket import clients, presence, ranges, sender
from tests import system
from tests.archives import Machine, rows
from tests.crashing import killed_at
from tests.encrypted import also_encrypted, new_archive
from tests.soak import IS_SOAK, long
from tests.sources import servers
from tests.support import CHECKOUT, column, make, model_hashes, recorded_hashes

pytestmark = [long, pytest.mark.filterwarnings("ignore::fsarchive.DamageWarning")]


def once(pattern, step):
    """A rule for the proxy: the first request that matches waits for the step, and gets the fault that it returns."""
    steps = [step]
    return lambda method, path: steps.pop()() if steps and re.search(pattern, f"{method} {path}") else None


COMMIT = r"PUT \S*lab.fsa(/|%2F)manifests(/|%2F)\d"


@also_encrypted
def test_eight_writers_and_a_vacuum_lose_nothing(bucket, root, encrypted):
    new_archive(bucket.url, encrypted)
    bucket.proxy.misbehave(seed=3, share=0.03)
    done = Event()

    def write(number):
        for version in range(2):
            folder = (
                make(root / str(number % 7), {f"{number}-{version}": f"{number} {version}", "shared": "same"})
                if number < 7
                else root / "0"
            )
            killed_at(0, bucket.url, "ingest", folder, content="store")

    def vacuum():
        while not done.is_set():
            fsarchive.open(bucket.url).vacuum(grace="0")

    make(root, {"0": {}})
    with ThreadPoolExecutor(9) as pool:
        vacuuming = pool.submit(vacuum)
        try:
            list(pool.map(write, range(8)))
        finally:
            done.set()
        vacuuming.result()
    arc = fsarchive.open(bucket.url)
    assert column(arc.scans(), "status") == ["ok"] * 16
    assert recorded_hashes(arc) == model_hashes(root) and not arc.check(read_data=True)


@pytest.mark.parametrize("fault", ["reply lost", "repeated", "request lost"])
@also_encrypted
def test_a_commit_whose_reply_is_lost_counts_once(bucket, root, fault, encrypted):
    arc = new_archive(bucket.url, encrypted)
    bucket.proxy.rule = once(COMMIT, lambda: fault)
    arc.ingest(make(root, {"f": "1"}))
    assert column(arc.scans(), "status") == ["ok"] and not arc.check()


def test_a_server_that_ignores_conditions_is_refused(s3, root):
    fsarchive.open(s3.url, create=True)
    s3.proxy.ignores_conditions = True
    for url in (s3.url, f"{s3.top}/new"):
        with pytest.raises(errors.SystemFailure, match="ignores conditional writes"):
            fsarchive.open(url, create=True).ingest(root)
    assert [key for key in s3.names() if re.fullmatch(r"[^/]+/manifests/.*", key)] == [
        "lab.fsa/manifests/00000000.json"
    ]


@pytest.mark.parametrize("pause_at", [r"PUT \S*packs", COMMIT])
@also_encrypted
def test_a_writer_that_is_paused_past_its_lease_commits_nothing_that_vacuum_took(
    bucket, monkeypatch, pause_at, encrypted
):
    monkeypatch.setattr(presence, "EXPIRY", 1)
    nas, arc = Machine("nas"), new_archive(bucket.url, encrypted)
    nas.scan(arc, [("f", b"old")])

    def pause():
        bucket.proxy.rule = lambda method, path: (
            "forbidden" if re.search(r"leases.*json|locks.*\.", path) and method == "PUT" else None
        )
        time.sleep(2.5)
        for _ in range(2):
            fsarchive.open(bucket.url).vacuum(grace="0")
            fsarchive.open(bucket.url).config("add", "exclude", os.urandom(2).hex())

    bucket.proxy.rule = once(pause_at, pause)
    with pytest.raises(errors.BusyError):
        nas.scan(arc, [("f", b"new")])
    bucket.proxy.rule = lambda *_: None
    assert arc.cat("nas:/r/f") == b"old" and not arc.check(read_data=True)


@also_encrypted
def test_a_vacuum_that_dies_after_revoking_a_lease_leaves_word_for_the_next(s3, encrypted):
    nas, arc = Machine("nas"), new_archive(s3.url, encrypted)
    nas.scan(arc, [("f", b"old")])

    def pause():
        other = fsarchive.open(s3.url)
        [lease] = other._store.backend.leases()
        lease.revoke()
        other.vacuum(grace="0")

    s3.proxy.rule = once(COMMIT, pause)
    with pytest.raises(errors.BusyError):
        nas.scan(arc, [("f", b"new")], content="none", yes=True)
    assert not arc.check(read_data=True)
    arc.vacuum()
    assert not any("leases" in key for key in s3.names())


@pytest.mark.parametrize("error", [-400 * times.DAY, 400 * times.DAY])
def test_a_wrong_clock_takes_neither_a_writer_nor_a_recent_state(s3, monkeypatch, error):
    nas, arc, now = Machine("nas"), fsarchive.open(s3.url, create=True), times.now
    nas.scan(arc, [("f", b"old")])

    def vacuum():
        monkeypatch.setattr(times, "now", lambda: now() + error)
        other = fsarchive.open(s3.url)
        other.config("add", "exclude", "x")
        taken.append(other.vacuum().files)
        monkeypatch.setattr(times, "now", now)

    s3.proxy.rule, taken = once(COMMIT, vacuum), []
    nas.scan(arc, [("f", b"new")])
    assert (taken, arc.vacuum().files, arc.cat("nas:/r/f")) == ([0], 0, b"new")


@also_encrypted
def test_a_killed_writer_leaves_the_last_commit_and_blocks_nobody_for_long(
    bucket, root, monkeypatch, encrypted
):
    monkeypatch.setenv("TEST_LEASE_SECONDS", "2")
    monkeypatch.setattr(presence, "EXPIRY", 2)
    bucket.proxy.misbehave(seed=4, share=0.02)
    random, arc = Random(5), new_archive(bucket.url, encrypted)
    steps = {
        "ingest": ((root,), {"content": "store"}),
        "prune": ((), {"keep_last": 1, "yes": True}),
        "vacuum": ((), {"grace": "0"}),
    }
    lengths, kills = {}, 0
    while kills < (60 if IS_SOAK else 4):
        method = random.choice(["ingest", *steps]) if lengths else "ingest"
        make(root, {"f": random.randbytes(9)})
        moment = random.randrange(1, lengths[method]) if method in lengths else 0
        moments = killed_at(moment, bucket.url, method, *steps[method][0], **steps[method][1])
        lengths[method], kills = moments or lengths[method], kills + (moments is None)
        assert not arc.check(read_data=True) and len(arc.cat(root / "f")) == 9
    arc.ingest(root)
    assert arc.cat(root / "f") == (root / "f").read_bytes()


@also_encrypted
def test_each_kind_of_object_is_damaged_and_put_back(bucket, tmp_path, monkeypatch, encrypted):
    def held():
        monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / os.urandom(4).hex()))
        reader = fsarchive.open(bucket.url)
        return rows(reader.sql("from versions")), rows(reader.du("nas:/", depth=9)), reader.cat("nas:/r/big")

    arc, nas = new_archive(bucket.url, encrypted), Machine("nas")
    nas.scan(arc, [("big", bytes(range(256)) * 9)], chunk_size=1000)
    nas.scan(arc, [("f", b"1"), ("a/keep", b"changed")])
    expected, damages = (
        held(),
        [lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], lambda data: data[:9], None],
    )
    kinds = [
        r"fsa/manifests/\d",
        "catalog/[^/]*json",
        "current",
        "history",
        "scans",
        "totals",
        "packs",
        "pieces",
    ]
    cases = [
        (kind, damage)
        for n, kind in enumerate(kinds)
        for damage in (damages if IS_SOAK else [damages[n % 3]])
    ]
    bucket.proxy.misbehave(seed=6, share=0.005)
    for kind, damage in cases if IS_SOAK else cases[bucket.kind == "az" :: 2]:
        arc.vacuum(grace="0", set_aside=True)
        key = next(key for key in bucket.names() if re.search(kind, key))
        good = bucket.get(key)
        bucket.put(key, damage(good)) if damage else bucket.remove(key)
        assert key.removeprefix("lab.fsa/") in column(arc.check(repair=True), "file")
        if "manifests" not in key:
            bucket.put(key, good)
        assert not arc.check(repair=True).where("not repaired") and held() == expected, kind


@pytest.mark.parametrize("fault", ["is missing", "does not match its checksum"])
def test_a_query_names_a_damaged_object(s3, fault):
    Machine("nas").scan(arc := fsarchive.open(s3.url, create=True))
    [key] = [key for key in s3.names() if "current" in key]
    s3.remove(key) if fault == "is missing" else s3.put(key, s3.get(key)[:99])
    assert arc.check()
    with pytest.raises(errors.DamagedError, match=rf"^{s3.top}/{key} {fault}\. .*fsarchive check"):
        fsarchive.open(s3.url).ls("nas:/r").arrow()


@pytest.mark.parametrize("then", ["check", "scan"])
def test_damage_that_was_put_right_does_not_live_on_in_the_cache(s3, monkeypatch, tmp_path, then):
    monkeypatch.setattr(ranges, "BLOCK", 1024)  # a file of one block is verified before it is cached
    arc, nas = fsarchive.open(s3.url, create=True), Machine("nas")
    arc.compact(compression="none")
    nas.scan(arc, [("precious", b"1")])
    [key] = [key for key in s3.names() if "current" in key]
    s3.put(key, (good := s3.get(key)).replace(b"precious", b"previous"))
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "reader"))
    with pytest.raises(errors.DamagedError, match=key):
        rows(fsarchive.open(s3.url).sql("from files"))
    s3.put(key, good)
    reader = fsarchive.open(s3.url)
    assert not reader.check() if then == "check" else nas.scan(reader).status == "ok"
    assert "precious" in column(fsarchive.open(s3.url).sql("from files"), "name")


def test_a_restore_stops_when_the_store_cannot_be_reached(s3, tmp_path, monkeypatch):
    monkeypatch.setitem(clients.RETRIES, "max_retries", 0)
    Machine("nas").scan(fsarchive.open(s3.url, create=True))
    s3.proxy.rule = lambda method, path: "failed" if "packs" in path else None
    for _ in ("into an empty folder", "again"):
        with pytest.raises(errors.SystemFailure, match="cannot reach"):
            fsarchive.open(s3.url).restore("nas:/r", tmp_path / "out")


@pytest.mark.parametrize("request_", [r"POST \S*uploads", r"PUT \S*partNumber", r"POST \S*uploadId"])
@pytest.mark.parametrize("fault", ["reply lost", "reply cut", "request lost"])
def test_an_upload_in_parts_outlasts_a_dropped_connection(s3, monkeypatch, request_, fault):
    monkeypatch.setattr(sender, "_IN_ONE_REQUEST", 1)
    s3.proxy.rule = once(request_, lambda: fault)
    destinations.upload([data := bytes(17 << 20)], location.BucketUrl(f"{s3.top}/large"))
    assert s3.get("large") == data


@pytest.mark.parametrize("is_remote", [True, False])
def test_an_open_archive_notices_that_it_was_deleted_and_made_anew(s3, tmp_path, is_remote):
    place = s3.url if is_remote else tmp_path / "lab.fsa"
    Machine("old").scan(fsarchive.open(place, create=True))
    arc = fsarchive.open(place)
    union = fsarchive.union([arc])
    assert arc.hosts == union.hosts == ["old"]
    shutil.rmtree(tmp_path / "lab.fsa", ignore_errors=True)
    for key in s3.names():
        s3.remove(key)
    Machine("new").scan(fsarchive.open(place, create=True))
    assert arc.hosts == union.hosts == ["new"]
    Machine("next").scan(arc)
    assert fsarchive.open(place).hosts == ["new", "next"] and not arc.check()


APART = """
ip link set lo up
ip link add hub type bridge && ip addr add 10.9.0.1/24 dev hub && ip link set hub up
trap 'kill -9 $(jobs -p)' EXIT
$PYTHON -m moto.server -H 10.9.0.1 -p 5000 &
$PYTHON -m dask scheduler --host 10.9.0.1 --no-dashboard --dashboard-address 10.9.0.1:0 &
for n in 2 3; do
  unshare --net --mount bash -ec "
    mount -t tmpfs tmpfs $OWN
    until ip link set in$n up; do sleep 0.1; done
    ip link set lo up && ip addr add 10.9.0.$n/24 dev in$n
    exec $PYTHON -m dask worker 10.9.0.1:8786 --host 10.9.0.$n --no-nanny --nthreads 2 --no-dashboard" &
  while [ "$(readlink /proc/$!/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
  ip link add out$n type veth peer name in$n netns $! && ip link set out$n master hub up
done
$PYTHON -c "$DRIVER"
"""
DRIVER = """
import os, boto3, distributed, fsarchive
client = distributed.Client("10.9.0.1:8786", timeout=200)
client.wait_for_workers(2)
boto3.client("s3", "us-east-1").create_bucket(Bucket="bucket")
arc, root = fsarchive.open("s3://bucket/lab.fsa", create=True), os.environ["ROOT"]
stored = [arc.ingest(root, content="store", executor=client, host=host, yes=True).bytes_stored for host in "ab"]
assert stored[0] and not stored[1] and not arc.check(read_data=True), stored
arc.restore(f"b:{root}", f"{root}.restored")
"""


def test_workers_need_no_shared_folder(root, tmp_path):
    """All of it runs in a network of its own, and each worker in another, with its own cache and temporary folder."""
    system.linux(root=True)
    system.program("ip")
    make(root, {f"{n}/{m}": f"{n} {m}" for n in range(5) for m in range(5)})
    (own := tmp_path / "own").mkdir()
    environment = {
        "AWS_ENDPOINT_URL": "http://10.9.0.1:5000",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": servers.S3_SECRET,
        "no_proxy": "10.9.0.1",
    } | {
        "FSARCHIVE_CACHE": f"{own}/cache",
        "TMPDIR": own,
        "OWN": own,
        "ROOT": root,
        "PYTHON": sys.executable,
        "DRIVER": DRIVER,
    }
    with (tmp_path / "log").open("w") as log:
        command = [system.program("unshare"), "--net", "bash", "-ec", APART]
        done = subprocess.run(
            command, env=os.environ | environment, cwd=CHECKOUT, stdout=log, stderr=log, timeout=400
        )
    assert not done.returncode, (tmp_path / "log").read_text()[-3000:]
    assert list(model_hashes(tmp_path / "data.restored").values()) and sorted(
        model_hashes(tmp_path / "data.restored").values()
    ) == sorted(model_hashes(root).values())
