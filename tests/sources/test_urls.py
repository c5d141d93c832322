import subprocess
import sys

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given
from hypothesis import strategies as st

from fsarchive import errors, names
from fsarchive.sources import addresses
from tests.support import HOST, make, only


@pytest.mark.parametrize(
    ("text", "host", "path"),
    [
        ("s3://photos", "s3://photos", "/"),
        ("S3A://photos/2026/", "s3://photos", "/2026"),
        ("s3://photos:/a:b", "s3://photos", "/a:b"),
        ("abfs://c@lab.dfs.core.windows.net/d", "abfss://c@lab.dfs.core.windows.net", "/d"),
        ("wasbs://c@lab.blob.core.windows.net/d", "az://c@lab.blob.core.windows.net", "/d"),
        ("ssh://me:p@ss@NAS:22/a/../b/", "sftp://nas", "/b"),
        ("sftp://[::1]:2222:/b", "sftp://[::1]:2222", "/b"),
        ("zip://in/side::s3://b/z.zip", "zip::s3://b/z.zip", "/in/side"),
        ("zip::s3://b/z.zip:/in", "zip::s3://b/z.zip", "/in"),
        ("zip://::file:///z.zip", "zip::/z.zip", "/"),
        ("file:///data", None, "/data"),
        ("nas:/data", "nas", "/data"),
    ],
)
def test_a_url_is_a_host_and_a_path(text, host, path):
    assert addresses.split_place(text) == (host, path)


@given(st.lists(st.sampled_from(["", ".", "..", "\0", "\xff", "\U0010ffff"]) | st.text(), min_size=1))
def test_any_key_has_a_plain_path_that_leads_back_to_it(segments):
    key = "/".join(segments)
    path = "/" + "/".join(map(addresses.name_of, key.split("/")))
    assert addresses.key_of(path) == key
    assert addresses.normal(path) == names.typed(path) == path
    assert "\0" not in path


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("adl://lab.azuredatalakestore.net/d", "Gen1, which is retired.*abfss://CONTAINER@"),
        ("s3://id:hush@photos", "holds a credential"),
        ("az://box/d?sv=1&sig=hush", "holds a credential"),
        ("sftp://me:hush/more@nas/d", "write / as %2F"),
        ("zip::s3://id:hush@photos/z.zip", "holds a credential"),
        ("abfss://lab.dfs.core.windows.net/d", "name the container"),
        ("az://box/d", "name the account"),
        ("nosuch://me:hush@there/d", "Protocol not known"),
    ],
)
def test_a_bad_url_is_refused_without_repeating_its_secret(arc, url, message):
    with pytest.raises(errors.UsageError, match=message) as refusal:
        arc.ingest(url)
    assert "hush" not in str(refusal.value) + repr(arc.ingest([url]))


def test_a_password_is_not_configured(arc):
    with pytest.raises(errors.UsageError, match="never kept"):
        arc.config("add", "sftp://me:hush@nas/d")
    assert only(arc.config("add", "sftp://me@nas/d"))["value"] == "sftp://me@nas/d"


def test_a_file_url_is_a_local_folder(arc, root):
    assert arc.ingest(f"file://{make(root, {'f': 'x'})}").host == HOST
    assert len(arc.ls(f"file://{root}")) == 1


@pytest.mark.parametrize(
    ("library", "extra", "arguments"),
    [
        ("s3fs", "s3", ["s3://photos"]),
        ("azure", "azure", ["abfss://c@lab.dfs.core.windows.net"]),
        ("gcsfs", "gcs", ["gs://photos"]),
        ("asyncssh", "sftp", ["sftp://127.0.0.1/"]),
        ("distributed", "dask", [".", "--scheduler", "tcp://127.0.0.1:1"]),
    ],
)
def test_a_missing_extra_names_the_install_command(library, extra, arguments):
    script = f"import sys; sys.modules['{library}'] = None; from fsarchive.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "ingest", *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"pip install '.[{extra}]'" in done.stderr


def test_starting_loads_no_heavy_library():
    heavy = {"pyarrow", "pandas", "fsspec", "s3fs", "azure", "gcsfs", "asyncssh", "distributed"}
    script = f"import sys, fsarchive.cli.app; sys.exit(', '.join({heavy} & sys.modules.keys()) or 0)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


@pytest.fixture
def untested():
    """A file system that fsarchive does not know, and whose client drops what follows a `?`."""

    class Untested(MemoryFileSystem):
        protocol, store, pseudo_dirs = "untested", {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("untested://").partition("?")[0])

    fsspec.register_implementation("untested", Untested, clobber=True)
    Untested().pipe_file("untested://head/f", b"x")
    return Untested


def test_an_untested_scheme_is_listed_but_read_only_when_asked(arc, untested):
    assert arc.ingest("untested://head").files == 1
    with pytest.raises(errors.UsageError, match="allow_untested': 'true"):
        arc.ingest("untested://head", content="store")
    arc.ingest("untested://head", content="store", storage_options={"allow_untested": True})
    assert arc.cat("untested://head/f") == b"x"
    with pytest.raises(errors.UsageError, match="allow_untested': 'true"):
        arc.ingest("untested://head")


def test_a_name_that_a_client_would_alter_is_not_read(arc, untested):
    untested.store["/head/f?v=2"] = untested.store["/head/f"]
    scan = arc.ingest("untested://head", content="hash", storage_options={"allow_untested": True})
    assert scan.problems == ("/f?v=2: fsspec would take this name for another",)
