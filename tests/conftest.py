import gc
import os
import subprocess
import time
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.internal.conjecture import providers

import fsarchive
from tests import system
from tests.disks import Disk
from tests.encrypted import PASSPHRASE, new_archive
from tests.sources import servers
from tests.support import HOST, command_line, make

pytest_plugins = ["tests.access.fixtures"]

# Hypothesis also draws constants from whichever of our modules are loaded, so that examples would depend on the order of tests.
providers._get_local_constants = lambda: providers._local_constants

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    phases=[Phase.explicit, Phase.generate],  # shrinking takes minutes; the long profile does it
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, phases=list(Phase), max_examples=300
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    """The Makefile's allocator is not for the programs that tests start."""
    for name in ("LD_PRELOAD", "MALLOC_CONF"):
        os.environ.pop(name, None)


def pytest_runtest_logfinish():
    """An archive keeps its DuckDB until a full collection, and hundreds of those slow every allocation."""
    gc.collect()
    gc.freeze()  # so that the next collection passes over what is left


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the user's own archive or settings."""
    monkeypatch.setenv("FSARCHIVE", str(tmp_path / "test.fsa"))
    monkeypatch.setenv("FSARCHIVE_HOST", HOST)
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / tmp_path.name))
    monkeypatch.setenv("MPLBACKEND", "agg")
    for name in ("AUTHS", "PASSPHRASE", "PASSPHRASE_FILE", "NEW_PASSPHRASE", "NEW_PASSPHRASE_FILE"):
        monkeypatch.delenv(f"FSARCHIVE_{name}", raising=False)


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch):
    """No client finds the user's credentials, or asks a metadata address for some."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "FSSPEC_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("GCSFS_NO_TELEMETRY", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def time_zone():
    """Sets the local time zone until the test ends."""

    def set_zone(name):
        patch.setenv("TZ", name)
        time.tzset()

    with pytest.MonkeyPatch.context() as patch:
        yield set_zone
    time.tzset()


@pytest.fixture
def root(tmp_path):
    """An empty folder to scan."""
    folder = tmp_path.resolve() / "data"
    folder.mkdir()
    return folder


@pytest.fixture
def encrypted(request, isolated, monkeypatch):
    """Whether this run of a test is the one for encrypted archives: see `also_encrypted`."""
    if is_encrypted := getattr(request, "param", False):
        monkeypatch.setenv("FSARCHIVE_PASSPHRASE", PASSPHRASE)
    return is_encrypted


@pytest.fixture
def arc(encrypted):
    return new_archive(None, encrypted)


@pytest.fixture(scope="session")
def demo():
    return fsarchive.demo()


@pytest.fixture(scope="session")
def prebuilt(tmp_path_factory):
    """Builds the archive of a tree once, for tests that change neither. Gives the archive and the tree's root."""
    built = {}

    def prebuilt(tree):
        if repr(tree) not in built:
            folder = tmp_path_factory.mktemp("prebuilt").resolve()
            arc, root = fsarchive.open(folder / "test.fsa", create=True), make(folder / "data", tree)
            arc.ingest(root, host=HOST)
            built[repr(tree)] = arc, root
        return built[repr(tree)]

    return prebuilt


@pytest.fixture
def cli():
    """Runs a command, and checks its exit status."""
    return command_line


@pytest.fixture
def file_by_file(monkeypatch):
    """For a test that meddles in the reading of a file. Small ones are read in batches once they are seconds old."""
    monkeypatch.setattr("fsarchive.sources.local.settled_before", lambda: 0)


@pytest.fixture
def in_batches(monkeypatch):
    """Small files are read by the C extension, however new they are."""
    monkeypatch.setattr("fsarchive.sources.local.settled_before", lambda: 2**63)


@pytest.fixture
def unprivileged():
    with system.without_root_powers():
        yield


@pytest.fixture
def mount():
    """Mounts a file system, by default a new tmpfs, where only this process and its children see it."""
    system.enter_private_mounts()
    mounted = []

    def mount(folder, *arguments):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", *(arguments or ["-t", "tmpfs", "tmpfs"]), folder], check=True)
        mounted.append(folder)
        return folder

    yield mount
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], capture_output=True)


@pytest.fixture
def disk(tmp_path):
    """Makes a portable disk with a real file system, which can be plugged in anywhere and unplugged."""
    system.enter_private_mounts()
    with ExitStack() as made:
        yield lambda kind="ext4", image=None: made.enter_context(
            Disk(image or tmp_path / f"{os.urandom(4).hex()}.img", kind)
        )


def server_fixture(start):
    @pytest.fixture(scope="session")
    def server(tmp_path_factory):
        with start(tmp_path_factory.mktemp(start.__name__)) as found:
            yield found

    return server


moto, azurite = map(server_fixture, (servers.moto, servers.azurite))


@pytest.fixture
def open_bucket(request, monkeypatch, no_real_cloud):
    """Makes a new bucket of a kind, `s3` or `az`, and points the environment at a proxy in front of its server."""
    from tests.storage.bucket.stores import Bucket

    def open_bucket(kind):
        bucket = Bucket(kind, request.getfixturevalue({"s3": "moto", "az": "azurite"}[kind]))
        request.addfinalizer(bucket.proxy.close)
        for name, value in bucket.environment.items():
            monkeypatch.setenv(name, value)
        return bucket

    return open_bucket
