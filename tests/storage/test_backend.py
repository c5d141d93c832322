"""What every back end must do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fsarchive.repository.store import Store
from fsarchive.storage.encryption.backend import EncryptedBackend
from fsarchive.storage.encryption.keys import MasterKey
from fsarchive.storage.location import archive_path


@pytest.fixture(params=["folder", "exfat", "s3", "az", "encrypted folder", "encrypted s3", "encrypted az"])
def backend(request, root):
    kind, location = request.param.split()[-1], root
    if kind in ("s3", "az"):
        bucket = request.getfixturevalue("open_bucket")(kind)
        bucket.proxy.misbehave(seed=1)
        location = archive_path(bucket.url)
    if kind == "exfat":
        request.getfixturevalue("disk")("exfat").plug(root)
    plain = Store(location).backend
    return plain if kind == request.param else EncryptedBackend(plain, MasterKey(), location)


def test_a_file_is_written_and_read_in_ranges(backend):
    with backend.write("a/b/file") as stream:
        stream.write(b"01234")
        stream.write(b"56789")
    backend.sync(["a/b/file"])
    assert [backend.read("a/b/file", *span) for span in ((), (3,), (3, 2), (8, 5), (10, 1))] == [
        b"0123456789",
        b"3456789",
        b"34",
        b"89",
        b"",
    ]
    with backend.open("a/b/file") as stream:
        assert (stream.seek(-2, 2), stream.read()) == (8, b"89")
    assert (backend.size("a/b/file"), backend.size("a/other"), backend.size("a/b/file/x")) == (10, None, None)
    with pytest.raises(FileNotFoundError):
        backend.read("a/other")


def test_create_takes_only_a_free_name_and_replace_any(backend):
    backend.create("m/1", b"first")
    with pytest.raises(FileExistsError):
        backend.create("m/1", b"second")
    assert backend.read("m/1") == b"first"
    backend.replace("m/1", b"third")
    assert (backend.read("m/1"), backend.names("m")) == (b"third", ["1"])


def test_one_of_racing_writers_creates(backend):
    def create(number):
        try:
            backend.create(f"m/{number // 8}", b"%d" % number)
        except FileExistsError:
            return None
        return number

    with ThreadPoolExecutor(8) as pool:
        winners = [number for number in pool.map(create, range(160)) if number is not None]
    assert winners == [int(backend.read(f"m/{name}")) for name in range(20)]


def test_listing_moving_and_deleting(backend):
    for path in ("top", "a/one", "a/b/two"):
        backend.create(path, b"")
    backend.move("a/one", "c/d/moved")
    for _ in range(2):
        backend.delete("top")
    assert (
        sorted(path for path in backend.walk() if "locks/" not in path),
        list(backend.walk("a")),
        list(backend.walk("none")),
    ) == (
        ["a/b/two", "c/d/moved"],
        ["a/b/two"],
        [],
    )
    assert (backend.names("a"), backend.names("none")) == (["b"], [])


def test_a_claim_keeps_out_those_above_and_beneath_it(backend):
    with backend.claim(["top", "a"], wait=False), backend.claim(["top", "b", "c"], wait=False):
        for keys in (["top"], ["top", "a"], ["top", "a", "d"], ["top", "b"]):
            with pytest.raises(BlockingIOError), backend.claim(keys, wait=False):
                pass
    with backend.claim(["top"], wait=False):
        pass


def test_a_lease_holds_until_it_is_revoked(backend):
    with backend.lease(7) as held:
        [listed] = backend.leases()
        assert (listed.record().base, listed.is_running(), backend.is_alive(held.name)) == (7, True, True)
        listed.revoke()
        held.renew(7)
        assert held.is_revoked()
    assert not backend.is_alive(held.name)
