"""A real scheduler, with each worker in a process of its own."""

import os
import random
import signal
import sys
import threading
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

import pytest
from distributed import Client

import fsarchive
from fsarchive import errors
from fsarchive.scan import cluster_tasks
from fsarchive.tables import parquet
from tests import system
from tests.encrypted import also_encrypted
from tests.soak import long
from tests.sources import servers
from tests.sources.backends import S3
from tests.support import (
    CHECKOUT,
    Link,
    assert_matches,
    column,
    make,
    model_hashes,
    output_of,
    recorded_hashes,
)

pytestmark = long

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Starts a scheduler, and workers behind the given command prefixes; gives its client."""

    def start(*prefixes):
        folder, port = tmp_path_factory.mktemp("dask"), servers.free_port()
        dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
        options = {"cwd": CHECKOUT, "env": os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}}
        commands = [[*dask, "scheduler", "--port", str(port), *LOOPBACK]]
        worker = [
            *dask,
            "worker",
            address,
            "--no-nanny",
            "--nthreads",
            "2",
            "--local-directory",
            folder,
            *LOOPBACK,
        ]
        commands += ([*prefix, *worker] for prefix in prefixes)
        for number, command in enumerate(commands):
            held.enter_context(servers.running(command, port, folder / f"{number}.log", **options))
        client = held.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(len(prefixes), timeout=120)
        return client

    with ExitStack() as held:
        yield start


@pytest.fixture(scope="module")
def client(cluster):
    return cluster([], [])


@pytest.fixture
def tree(root):
    """With contents and chunks that repeat in folders far apart, so that different workers meet them."""
    shared = random.Random(1).randbytes(3 << 20)
    make(root, {f"d{n % 7}/e{n % 3}/f{n}": str(n % 50) for n in range(200)})
    make(root, {"a/big": shared, "m/big": shared, "z/big": shared + b"more", b"n\xe8": "", "link": Link("a")})
    os.link(root / "a/big", root / "z/twin")
    return root


def assert_like_a_local_scan(arc, tree, tmp_path):
    local = fsarchive.open(tmp_path / "local.fsa", create=True)
    local.ingest(tree, content="store")
    assert_matches(arc, tree)
    assert recorded_hashes(arc) == model_hashes(tree)
    entries = "select * exclude (indexed_at, checked_at, atime) from entries order by path"
    assert arc.sql(entries).arrow() == local.sql(entries).arrow()
    for name in ("a/big", "m/big", "z/big", "d3/e1/f199"):
        assert arc.open_file(tree / name).read() == (tree / name).read_bytes()
    assert chunks_stored(arc) == chunks_stored(local)
    assert not arc.check(read_data=True)


def chunks_stored(arc):
    return sum(pack.rows for pack in arc._store.contents(arc._store.head().catalog()).packs)


@also_encrypted
def test_the_result_equals_a_local_scans(arc, cli, client, tree, tmp_path):
    before = len(client.get_task_stream())
    cli("ingest", tree, "--content", "store", "--scheduler", client.scheduler.address)
    assert len({task["worker"] for task in client.get_task_stream()[before:]}) == 2
    assert_like_a_local_scan(arc, tree, tmp_path)

    make(tree, {"copy": (tree / "a/big").read_bytes()})
    again = arc.ingest(tree, executor=client)
    assert (again.added, again.bytes_read, again.bytes_stored) == (1, 3 << 20, 0)


@pytest.mark.parametrize("content", ["none", "hash"])
def test_workers_write_every_table_and_only_the_commit_is_central(
    arc, client, tree, tmp_path, monkeypatch, content
):
    def noted(tables, folder, *arguments):
        central.add(folder)
        return write(tables, folder, *arguments)

    local, central, write = (
        fsarchive.open(tmp_path / "local.fsa", create=True),
        set(),
        parquet.Tables._write_part,
    )
    monkeypatch.setattr(parquet, "PART_ROWS", 40)
    for change in (
        "true",
        "rm -r d3 d5/e1; echo more >> d0/e0/f0; mkdir d2/new; cd d2/new; touch $(seq 150)",
    ):
        output_of("sh", "-c", change, cwd=tree)
        expected = local.ingest(tree, content=content)
        with monkeypatch.context() as patch:
            patch.setattr(parquet.Tables, "_write_part", noted)
            scan = arc.ingest(tree, content=content, executor=client)
        assert (scan.added, scan.changed, scan.removed) == (
            expected.added,
            expected.changed,
            expected.removed,
        )
        assert_matches(arc, tree)
    assert central == {"public/catalog/scans"}
    assert len(arc._state().sources[0].entries.current) > 5
    versions = "select path, size, sha256, ended from versions order by path, valid_from"
    assert arc.sql(versions).arrow() == local.sql(versions).arrow()
    assert not arc.check()


def test_workers_reach_a_bucket_with_the_callers_options(arc, client, moto):
    source = S3(moto).hold({"a/f": b"1", "b/g": b"22"})
    source.scan(arc, content="store", executor=client)
    assert arc.open_file(source.place("b/g")).read() == b"22"


def test_any_executor_will_do(arc, tree):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        arc.ingest(tree, content="duplicates", executor=pool)
    assert_matches(arc, tree)
    assert recorded_hashes(arc)[bytes(tree / "m/big")] == model_hashes(tree)[bytes(tree / "m/big")]


def test_a_workers_device_numbers_become_the_coordinators(arc, tree, monkeypatch):
    """Two machines give one share different numbers, and hard links are known by them."""

    def as_if_elsewhere(*arguments):
        shift = threading.current_thread() is threading.main_thread()
        return {path: (*mark, device + shift) for path, (*mark, device) in real(*arguments).items()}

    real = cluster_tasks._landmarks
    monkeypatch.setattr(cluster_tasks, "_landmarks", as_if_elsewhere)
    with ThreadPoolExecutor(2) as pool:
        arc.ingest(tree, content="hash", executor=pool)
    assert set(column(arc.sql("from files"), "device")) == {tree.stat().st_dev + 1}


def _then_die(marks, task, *arguments):
    """The first listing, the first pack and the first part each cost a worker's life once written."""
    result = task(*arguments)
    kind = next(
        (field for field in ("spooled_rows", "load", "current") if getattr(result, field, None)), None
    )
    try:
        if kind:
            (marks / kind).touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
    except FileExistsError:
        pass
    return result


def test_workers_killed_midway_change_nothing(arc, cluster, tree, tmp_path):
    class Deadly(Executor):
        def submit(self, task, *arguments):
            return executor.submit(_then_die, tmp_path, task, *arguments)

    client = cluster([], [], [], [])
    executor = client.get_executor(pure=False)
    assert arc.ingest(tree, content="store", executor=Deadly()).status == "ok"
    assert len(client.nthreads()) == 1
    assert_like_a_local_scan(arc, tree, tmp_path)


def test_a_worker_that_sees_other_files_is_refused(arc, cluster, root, tmp_path):
    system.linux(root=True)
    own = tmp_path / "own"
    make(root, {"f": "x"})
    arc.ingest(root)
    script = 'mount -t tmpfs tmpfs "$0" && mount -t tmpfs tmpfs "$1" && shift && exec "$@"'
    own.mkdir()
    client = cluster([system.program("unshare"), "--mount", "sh", "-c", script, root, own])
    with pytest.raises(errors.SystemFailure, match=f"does not see the same {root}"):
        arc.ingest(root, executor=client)
    with pytest.raises(errors.SystemFailure, match=f"does not see {own}; it must be shared"):
        arc.ingest(root, executor=client, temp_dir=own)
    assert_matches(arc, root)


def test_a_scheduler_that_is_not_there(cli, root):
    hasty = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200ms"}  # read when dask is imported
    done = cli("ingest", root, "--scheduler", f"tcp://127.0.0.1:{servers.free_port()}", status=1, env=hasty)
    assert done.err.startswith("fsarchive: cannot reach the scheduler")
    assert done.err.count("\n") == 1
