"""An archive with containers and a deleted folder, for the requests and for the page."""

import gzip
import shutil

import fsarchive
from tests.containers.packing import tar, zip_of
from tests.support import HOST, column, make

MARKUP = "<img src=x onerror=alert(1)>"
LOGS = {f"{number:03}.log": b"x" * (number * 7 % 250) for number in range(250)}
NOISE = bytes(range(256)) * 40


INNER = zip_of({"deep/note.txt": b"deep down", MARKUP: b"<b>bold</b>"})
RAW = {"raw/a.csv": b"a,b\n1,2\n", "raw/inner.zip": INNER, "raw/big.bin": NOISE * 10}
RAW |= {f"raw/logs/{name}": content for name, content in LOGS.items()}


def build(folder):
    """The archive, its root, and the id of its first scan."""
    trial = {"a.csv": RAW["raw/a.csv"], "twin.txt": "twin", "only.txt": "nowhere else", "moves.txt": "moves"}
    tree = {"raw.tar.gz": gzip.compress(tar(("raw/old.txt", b"old"))), "twin.txt": "twin"}
    tree |= {"cut.tar": tar(("first", b"1"), ("second", NOISE))[:4000], "fake.zip": "text"}
    root = make(folder / "data", {"bk": tree, "trial": trial})
    arc = fsarchive.open(folder / "packed.fsa", create=True)
    arc.ingest(root, host=HOST, content="hash", derive=["members"])
    [first] = column(arc.scans(), "id")
    (root / "trial/moves.txt").rename(root / "bk/moved.txt")
    shutil.rmtree(root / "trial")
    make(root, {"bk/raw.tar.gz": gzip.compress(tar(*RAW.items())), "bk/shut": zip_of({"SECRET": b"1"})})
    (root / "bk/shut").chmod(0o600)
    arc.ingest(root, host=HOST, content="store")
    make(root, {"bk/late.zip": zip_of({"unseen": b"1"})})
    arc.ingest(root, host=HOST, derive=[])
    return arc, root, first
