"""Archives with made-up histories, and what they answer."""

from collections import Counter

from hypothesis import strategies as st

from fsarchive.repository.store import Store
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options
from fsarchive.times import DAY

START = 1_700_000_000_000_000
USERS = {"first": (1001, "lab"), "second": (1002, "lab")}
EDITS = st.lists(
    st.tuples(
        st.sampled_from(["a/x", "a/y", "a/deep/z", "b/x", "top"]),
        st.none() | st.sampled_from([b"1", b"22", b"333"]),
    ),
    max_size=3,
)


class Machine:
    """A host whose tree is in memory, and whose clock goes a day forward with each scan."""

    def __init__(self, host, root="/r"):
        self.host, self.root, self.day = host, root, 0
        # Two roots of one host must not look like a folder that has moved.
        self.name = host if root == "/r" else host + root
        self.tree = MemoryTree(f"volume of {self.name}", USERS, {"lab": 100})
        self.edit([("a/keep", host.encode()), ("b/keep", b"kept")])

    @property
    def now(self):
        return START + self.day * DAY

    def edit(self, edits, owner="first"):
        for path, data in edits:
            if data is None:
                self.tree.remove(f"{self.root}/{path}")
            else:
                self.tree.put(f"{self.root}/{path}", data, owner, self.now + sum(self.name.encode()))
        return self

    def scan(self, arc, edits=(), folder="", vis=None, yes=False, restart=False, **settings):
        self.day += 1
        self.edit(edits)
        settings = settings if folder else {"content": "store"} | settings
        options = Options(
            settings,
            label=vis,
            yes=yes,
            restart=restart,
            workers=1,
            open_tree=lambda _: self.tree,
            clock=lambda: self.now,
        )
        return ingest(Store(arc.path), f"{self.host}:{self.root}{folder}", options)


def rows(result):
    return Counter(map(repr, result.rows()))


def answers(arc, *, at_each_scan=True):
    """All that the views say, now and at each scan."""
    views = ["versions", "directories", "sources", "scans", "scan_errors", "conf", "data_table"]
    found = {
        view: rows(arc.sql(f"select columns(lambda c: c <> 'compartment') from {view}")) for view in views
    }
    for (time,) in arc.sql("select distinct scanned_at from scans").rows() if at_each_scan else ():
        found[time] = rows(arc.du(depth=9, at=time))
    return found


def state_at(arc, at):
    """The tree, its totals and its bytes as of a scan or a time."""
    entries = arc.sql("select * exclude (checked_at) from entries", at=at)
    stored = {
        path: arc.cat(f"{host}:{path}", at=at)
        for host, path in arc.find(kind="file", at=at).select("host", "path").rows()
    }
    return rows(entries), rows(arc.du(depth=9, at=at)), stored


def holds(folder, text):
    """The files of an archive in which some text can be found, packed or not."""
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in _unpacked(path)]


def everything_in(folder):
    return b"".join(_unpacked(path) for path in folder.rglob("*") if path.is_file()).decode(errors="replace")


def _unpacked(path):
    import pyarrow.parquet as pq

    return repr(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()
