"""Half a year in a plant biology lab: a project share, a laptop, and the USB disk that backs the laptop up."""

import atexit
import shutil
import tempfile
from pathlib import Path
from random import Random

from fsarchive import times
from fsarchive.api import Archive
from fsarchive.query.places import Place
from fsarchive.reports import tagging
from fsarchive.repository.store import Store
from fsarchive.sample import documents
from fsarchive.sample.memory import MemoryTree
from fsarchive.scan.ingest import ingest
from fsarchive.scan.options import Options

MB, GB = 10**6, 10**9
_GROUPS = {"lab": 2000, "genomics": 2001, "imaging": 2002}
_USERS = {
    "admin": (1000, "lab"),
    "genome1": (1001, "genomics"),
    "genome2": (1002, "genomics"),
    "imager": (1003, "imaging"),
    "field": (1004, "lab"),
    "former": (1017, None),
}
_HOME = "/home/field"


def build() -> Archive:
    folder = tempfile.mkdtemp(prefix="fsarchive-demo-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = Archive(Path(folder, "demo.fsa"), create=True)
    store = Store(archive.path)
    _project_share(store)
    _projects(archive)
    _laptop_and_backup(store)
    return archive


def _projects(archive: Archive) -> None:
    tags = {
        "genomics": {"project": "genomics", "quota": "2T"},
        "genomics/salt-2026": {"project": "salt-stress"},
        "imaging": {"project": "imaging", "quota": "500G"},
        "scratch": {"project": "genomics"},
        "alumni": {"project": "alumni"},
    }
    wanted = (
        tagging.Wanted(Place("nas1", f"/projects/{path}"), *pair)
        for path, its in tags.items()
        for pair in its.items()
    )
    tagging.apply(archive._store, archive._state(), wanted, _day("2026-12-02"))


def _day(date: str) -> int:
    return times.parse_time(f"{date}T02:00Z")


def _scan(store: Store, tree: MemoryTree, place: str, date: str, content: str = "none") -> None:
    ingest(
        store,
        place,
        Options({"content": content}, workers=1, open_tree=lambda _: tree, clock=lambda: _day(date)),
    )


def _project_share(store: Store) -> None:
    share, random = MemoryTree("nas1:/export/projects", _USERS, _GROUPS), Random(1)
    share.capacity = 2750 * GB

    def series(pattern: str, count: int, typical: int, owner: str, date: str) -> None:
        for number in range(1, count + 1):
            size, age = (
                int(typical * random.lognormvariate(0, 0.4)),
                random.randrange(20 * 86_400) * times.SECOND,
            )
            share.put(f"/projects/{pattern.format(number)}", size, owner, _day(date) - age)

    def sequencing_run(run: str, samples: int, owner: str, date: str) -> None:
        series(f"genomics/{run}/reads/sample{{:02}}.fastq.gz", samples, 6 * GB, owner, date)
        series(f"genomics/{run}/aligned/sample{{:02}}.bam", samples, 9 * GB, owner, date)
        series(f"genomics/{run}/aligned/sample{{:02}}.bam.bai", samples, 3 * MB, owner, date)

    share.put("/projects/README.txt", 1840, "admin", _day("2021-02-01"))
    share.put("/projects/shared/sync.sh", 912, "admin", _day("2023-05-12"), 0o777)
    series("shared/reference/chr{}.fa", 12, 700 * MB, "admin", "2022-03-01")
    series("shared/protocols/protocol-{:02}.pdf", 24, 2 * MB, "field", "2024-09-01")
    series("alumni/barley-2019/lane{}.fastq.gz", 16, 21 * GB, "former", "2019-11-01")
    series("imaging/roots-2024/plate{:03}.tif", 240, 600 * MB, "imager", "2024-06-01")
    series("scratch/assembly/kmers-{:03}.tmp", 60, 4 * GB, "genome2", "2026-02-01")
    series("scratch/assembly/logs/job-{:04}.log", 900, 3000, "genome2", "2026-02-01")
    sequencing_run("drought-2025", 24, "genome1", "2025-10-01")
    _scan(store, share, "nas1:/projects", "2026-06-01")

    sequencing_run("heat-2026", 18, "genome2", "2026-07-28")
    series("imaging/leaves-2026/scan{:03}.czi", 40, 2 * GB, "imager", "2026-07-25")
    _scan(store, share, "nas1:/projects", "2026-08-01")

    share.remove("/projects/scratch/assembly/logs")
    series("scratch/assembly/logs/job-{:04}.log", 400, 3000, "genome2", "2026-09-28")
    series("imaging/timelapse/day{:02}.mp4", 30, 5 * GB, "imager", "2026-09-28")
    share.unreadable.add("/projects/alumni")
    _scan(store, share, "nas1:/projects", "2026-10-01")

    share.unreadable.clear()
    share.move("/projects/imaging/roots-2024", "/projects/alumni/roots-2024")
    for number in range(1, 41):
        share.remove(f"/projects/scratch/assembly/kmers-{number:03}.tmp")
    sequencing_run("salt-2026", 30, "genome1", "2026-11-25")
    series("imaging/timelapse/day{:02}.mp4", 6, 9 * GB, "imager", "2026-11-28")
    _scan(store, share, "nas1:/projects", "2026-12-01")


def _laptop_and_backup(store: Store) -> None:
    laptop, disk = MemoryTree("4c1d-laptop", _USERS, _GROUPS), MemoryTree("9e77-usb", _USERS, _GROUPS)

    def save(path: str, data: bytes, date: str) -> None:
        laptop.put(f"{_HOME}/{path}", data, "field", _day(date))

    save("paper/draft.md", documents.draft(sections=2), "2026-08-20")
    save("paper/analysis.py", documents.ANALYSIS, "2026-08-12")
    save("trial/heights.csv", documents.heights(weeks=4), "2026-08-28")
    save("trial/notes.txt", documents.NOTES, "2026-08-03")
    for plot in range(1, 9):
        save(f"photos/july/plot-{plot}.png", documents.photo(plot), "2026-07-14")
    _scan(store, laptop, f"laptop:{_HOME}", "2026-09-01", "store")

    for file in laptop.files(_HOME):
        path = file.path.replace(_HOME, "/backup").replace("photos/july", "photos/2026-07")
        disk.put(path, file.data or b"", "field", _day("2026-09-02"))
    _scan(store, disk, "usb-blue:/backup", "2026-09-03", "hash")

    save("paper/draft.md", documents.draft(sections=4), "2026-11-20")
    save("trial/heights.csv", documents.heights(weeks=12), "2026-10-23")
    laptop.remove(f"{_HOME}/trial/notes.txt")
    for plot in range(1, 4):
        save(f"photos/october/plot-{plot}.png", documents.photo(10 + plot), "2026-10-09")
        save(f"paper/figures/figure-{plot}.png", documents.photo(plot), "2026-11-02")
    _scan(store, laptop, f"laptop:{_HOME}", "2026-12-01", "store")
