"""Slow, stalled, limited and interrupted uploads."""

import signal
import subprocess
import time
from contextlib import contextmanager
from random import Random
from threading import Event

import pytest

import fsarchive
from fsarchive import errors, progress
from fsarchive.contents import arrivals, repack
from fsarchive.storage import uplink
from fsarchive.storage.bucket import presence, sender, timeouts, uploads
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.location import BucketUrl
from fsarchive.units import parse_rate
from tests.encrypted import also_encrypted, new_archive
from tests.soak import long
from tests.support import COMMAND, column, make

MIB = 1 << 20


def noise(size, seed=0):
    return Random(seed).randbytes(size)


def in_packs(bodies):
    return sum(size for path, size in bodies if "packs" in path)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def stalled(proxy, after):
    """So many packs get through, and later ones get stuck. Gives an event that is set when one is."""
    is_stuck, is_over, numbers = Event(), Event(), {}

    def on_block(path, _):
        if "packs" in path and numbers.setdefault(path, len(numbers)) >= after:
            is_stuck.set()
            is_over.wait()

    proxy.on_block = on_block
    try:
        yield is_stuck
    finally:
        proxy.on_block = lambda *_: None
        is_over.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(timeouts, "STALL", 2)
    monkeypatch.setitem(timeouts.TIMEOUTS, "read_timeout", "2s")


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        ("500K", 512_000),
        ("2MB/s", 2_000_000),
        ("1.5 MiB/s", 1_572_864),
        ("8Mbit", 1_000_000),
        ("8Mbps", 1_000_000),
        ("800 kbps", 100_000),
        (1234, 1234),
    ],
)
def test_a_rate_is_in_bytes_or_bits(rate, expected):
    assert parse_rate(rate) == expected


@pytest.mark.parametrize("rate", ["500", "fast", "0K", "-1M", "", "8Mb", "8mb/s"])
def test_a_wrong_rate_is_refused(cli, root, rate):
    assert "is not a rate" in cli("ingest", root, f"--limit-upload={rate}", status=2).err


def test_an_upload_that_moves_outlasts_the_time_limit_and_its_lease(bucket, root, monkeypatch, impatient):
    monkeypatch.setattr(presence, "EXPIRY", 4)
    arc, alive = fsarchive.open(bucket.url, create=True), []

    def rule(method, path):
        if method == "PUT" and "packs" in path:
            other = fsarchive.open(bucket.url)._store.backend
            other.read_clock()
            alive.extend(lease.is_running() for lease in other.leases())

    bucket.proxy.rule = rule
    bucket.proxy.slow_down(400_000)
    arc.ingest(make(root, {"f": (data := noise(2_000_000))}), content="store")
    assert arc.cat(root / "f") == data and not bucket.proxy.cut_off
    assert set(alive) == {True}  # if `rule` is slow, the store's answer is late, and the pack is sent again


def test_a_stalled_upload_is_cut_off_and_what_had_arrived_is_kept(s3, root, monkeypatch, impatient):
    monkeypatch.setattr(timeouts, "MOST_STALLS", 1)
    monkeypatch.setattr(arrivals, "SHORTEST_PAUSE", 3600)  # so that only the failure makes it commit
    monkeypatch.setattr(uploads, "_AT_ONCE", 1)
    monkeypatch.setattr(uploads, "_LARGEST_PACK", 2 * MIB)
    arc, data = fsarchive.open(s3.url, create=True), noise(6 * MIB)
    with stalled(s3.proxy, after=1), pytest.raises(errors.SystemFailure, match="stalled"):
        arc.ingest(make(root, {"f": data}), content="store")
    assert 3 * MIB < arc.ingest(root, content="store").bytes_stored < 4.1 * MIB
    assert arc.cat(root / "f") == data and not arc.check(read_data=True)


@pytest.mark.parametrize("command", ["ingest", "merge"])
def test_ctrl_c_in_a_query_of_a_commit_keeps_what_had_arrived(s3, arc, root, monkeypatch, command):
    monkeypatch.setattr(arrivals, "SHORTEST_PAUSE", 0)
    arc.ingest(make(root, {"f": noise(9 * MIB)}), content="store")
    copy, with_added, unread = fsarchive.open(s3.url, create=True), repack.with_added, []

    def interrupted_once(tables, *arguments):
        if unread:
            return with_added(tables, *arguments)
        unread.append(tables.connection.sql("from range(9999999)").to_arrow_reader(9))
        raise KeyboardInterrupt

    monkeypatch.setattr(repack, "with_added", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        copy.merge(arc) if command == "merge" else copy.ingest(root, content="store", limit_upload="8M")
    assert copy._store.contents(copy._store.head().catalog()).packs and not copy.check(read_data=True)


def test_a_line_that_was_fast_may_become_slow(s3, monkeypatch, impatient):
    monkeypatch.setattr(sender, "_FAST", 1)
    objects = Objects(BucketUrl(s3.url))
    objects.put("first", noise(MIB))
    s3.proxy.slow_down(400_000)
    objects.put("second", data := noise(MIB))
    assert s3.get("lab.fsa/second") == data and len(s3.proxy.requests) <= 3


@pytest.mark.parametrize("command", ["ingest", "merge", "export"])
def test_the_limit_holds_for_all_uploads_together(s3, arc, root, cli, command):
    make(root, {str(n): noise(MIB // 2, n) for n in range(6)})
    arc.ingest(root, content="store")
    moments = []
    s3.proxy.on_block = lambda path, _: "packs" in path and moments.append(time.monotonic())
    arguments = {
        "ingest": ("-a", s3.url, "ingest", root, "--content", "store"),
        "merge": ("-a", s3.url, "merge", arc.path),
        "export": ("export", s3.url),
    }
    cli(*arguments[command], "--limit-upload", "1M")
    assert moments[-1] - moments[0] > 2 and not fsarchive.open(s3.url).check(read_data=True)


def test_progress_counts_what_is_sent(s3, root, monkeypatch):
    counts = []

    @contextmanager
    def bar(title, unit, *, shown, delay):
        with progress.progress_bar(title, unit, shown=shown, delay=delay):
            yield counts.append if shown else int

    monkeypatch.setattr(uplink, "progress_bar", bar)
    arc = fsarchive.open(s3.url, create=True)
    arc.ingest(make(root, {"f": noise(MIB)}), content="store", quiet=True)
    assert not counts
    arc.ingest(make(root, {"g": noise(MIB, 1)}), limit_upload="4M")
    assert MIB < sum(counts) < 1.2 * MIB and max(counts) < MIB / 2


@long
@also_encrypted
@pytest.mark.parametrize(
    ("command", "sent", "files"),
    [
        ("ingest", signal.SIGINT, 1),
        ("ingest", signal.SIGTERM, 600),
        ("ingest", signal.SIGKILL, 1),
        ("merge", signal.SIGTERM, 1),
        ("merge", signal.SIGKILL, 600),
    ],
)
def test_a_second_run_does_not_send_what_had_arrived(s3, arc, root, encrypted, command, sent, files):
    size = 24 * MIB
    tree = {str(n): noise(size // files, n) for n in range(files)}
    make(root, tree)
    if command == "merge":
        arc.ingest(root, content="store")
    copy = new_archive(s3.url, encrypted)
    arguments = {"ingest": [root, "--content", "store", "--workers", "2"], "merge": [arc.path]}[command]
    run = [*COMMAND, "-a", s3.url, command, *arguments]

    def committed():
        store = fsarchive.open(s3.url)._store
        return sum(pack.bytes for pack in store.contents(store.head().catalog()).packs)

    # The store answers late, so a pack may be there while its sender does not know yet. But at this rate at most
    # two are on their way, so when the fourth begins, the sender knows of two, which hold 3 MiB or more.
    s3.proxy.rule = lambda method, path: "slow" if method == "PUT" and "packs" in path else None
    # A merge commits between two packs, so for a kill the line keeps moving until there has been a commit.
    with stalled(s3.proxy, after=8 if sent == signal.SIGKILL else 3) as is_stuck:
        child = subprocess.Popen([*run, "--limit-upload", "800K"], stderr=subprocess.PIPE, text=True)
        try:
            until(lambda: committed() >= 3 * MIB if sent == signal.SIGKILL else is_stuck.is_set())
            child.send_signal(sent)
            message = child.communicate(timeout=30)[1]  # a stall would end it only after minutes
        finally:
            child.kill()
    assert child.returncode == (-sent if sent == signal.SIGKILL else 130) and "Traceback" not in message
    assert not copy.check(read_data=True)
    copy.vacuum(grace="0")
    s3.proxy.reset()
    subprocess.run(run, check=True, capture_output=True)
    assert in_packs(s3.proxy.arrived) < size - 2 * MIB
    copy.restore(root, root.parent / "back")
    assert {path.name: path.read_bytes() for path in (root.parent / "back").iterdir()} == tree
    assert not copy.check(read_data=True)


@long
def test_ctrl_c_ends_a_run_whose_store_answers_nothing_any_more(s3, root):
    is_silent, is_over = Event(), Event()

    def rule(method, path):
        if "packs" in path:
            is_silent.set()
        if is_silent.is_set():
            is_over.wait()

    s3.proxy.rule = rule
    make(root, {"f": noise(9 * MIB)})
    child = subprocess.Popen([*COMMAND, "-a", s3.url, "ingest", root, "--content", "store"])
    try:
        assert is_silent.wait(60)
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 130
    finally:
        child.kill()
        is_over.set()


@also_encrypted
def test_chunks_that_were_committed_early_are_read_once_and_go_with_their_file(
    s3, root, monkeypatch, encrypted
):
    monkeypatch.setattr(arrivals, "SHORTEST_PAUSE", 0)
    arc, data = new_archive(s3.url, encrypted), noise(7 * MIB)
    arc.ingest(make(root, {"secret/f": data, "g": "stays"}), content="store", limit_upload="8M")
    key = next(key for key in s3.names() if "packs" in key and len(s3.get(key)) > MIB)
    damaged = bytearray(s3.get(key))
    damaged[-MIB] ^= 1  # a fixed value could be the one that is there
    s3.put(key, bytes(damaged))
    assert str(root / "secret/f") in column(arc.check(read_data=True, repair=True))
    arc.ingest(root)
    assert arc.cat(root / "secret/f") == data and not arc.check(read_data=True)
    arc.forget(root / "secret", yes=True)
    arc.vacuum(grace="0", set_aside=True)
    assert sum(map(len, s3.objects().values())) < MIB / 2 and arc.cat(root / "g") == b"stays"


@also_encrypted
def test_folders_made_in_a_console_count_as_empty(bucket, root, encrypted):
    for folder in ("lab.fsa", "lab.fsa/old", "lab.fsa/manifests", "out.fsa"):
        if bucket.kind == "s3":
            bucket.put(f"{folder}/", b"")
        else:
            bucket._direct.client.upload_blob(folder, b"", metadata={"hdi_isfolder": "true"})
    arc = new_archive(bucket.url, encrypted)
    arc.ingest(make(root, {"f": "1"}), content="store")
    arc.vacuum(grace="0")
    assert not arc.check(read_data=True)
    assert fsarchive.open(arc.export(f"{bucket.top}/out.fsa")).cat(root / "f") == b"1"


def test_an_empty_file_is_no_folder(bucket):
    bucket.put("lab.fsa/notes", b"")
    with pytest.raises(errors.NotAnArchiveError, match="not empty"):
        fsarchive.open(bucket.url, create=True)


@long
@also_encrypted
def test_the_limit_holds_for_all_of_a_clusters_workers(s3, root, encrypted):
    from distributed import Client

    make(root, {str(n): noise(MIB, n) for n in range(4)})
    arc, moments = new_archive(s3.url, encrypted), []
    s3.proxy.on_block = lambda path, _: "packs" in path and moments.append(time.monotonic())
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        arc.ingest(root, content="store", executor=client, limit_upload="1M")
    assert moments[-1] - moments[0] > 3 and arc.cat(root / "3") == noise(MIB, 3)
    assert not arc.check(read_data=True)
