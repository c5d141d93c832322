"""Makes the disk of tutorial 8. Everything on it is made up, and is the same each time."""

import io
import random
import shutil
import tarfile
import zipfile
from pathlib import Path

import h5py
from PIL import ExifTags, Image

PHOTOS = {2014: 5, 2015: 12, 2016: 18, 2017: 9, 2019: 14, 2020: 3}


def make(disk: Path) -> Path:
    chance = random.Random(8)
    files = {
        "scripts/calibrate.py": b'import h5py\n\nOFFSET = -2.0  # probe B reads high\nrun = h5py.File("run-001.h5")\n',
        "scripts/upload.ini": b"[server]\nuser = field\npassword = tr0ut-and-heron\n",
        "notes.txt": b"Probe B was dropped in the lake in May.\nIts later runs need an offset.\n",
        "papers/methods.pdf": b"<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body></body></html>\n",
        "misc/recovered.txt": _photo(chance, 2016),
    }
    for year, count in PHOTOS.items():
        for _ in range(count):
            files[f"DCIM/IMG_{len(files):04}.JPG"] = _photo(chance, year)
    for number in range(1, 25):
        files[f"runs/run-{number:03}.h5"] = _run(chance, number)
    files["runs/run-013.h5"] = files["runs/run-013.h5"][:3000]  # a copy that was cut short
    for site in ("inlet", "middle", "outlet"):
        lines = [f"{day},{chance.uniform(2, 6):.2f}\n" for day in range(chance.randrange(2000, 6000))]
        files[f"tables/{site}.csv"] = "".join(["day,clarity\n", *lines]).encode()
    files["scripts/env/pyvenv.cfg"] = b"home = /usr/bin\n"
    files["scripts/env/lib/python3.11/site-packages/solver/core.so"] = bytes(4_000_000)

    for name, data in files.items():
        (disk / name).parent.mkdir(parents=True, exist_ok=True)
        (disk / name).write_bytes(data)
    shutil.copytree(disk / "runs", disk / "old laptop/runs")
    _pack(disk)
    return disk


def _pack(disk: Path) -> None:
    """One container is a copy of a folder, and the other holds the only copy of its files."""
    (disk / "backups").mkdir()
    with tarfile.open(disk / "backups/tables.tar.gz", "w:gz") as packed:
        packed.add(disk / "tables", "tables")
    with zipfile.ZipFile(disk / "backups/2013.zip", "w") as zipped:
        zipped.writestr("2013/sites.csv", "site,depth\ninlet,4\nmiddle,36\noutlet,7\n")
        zipped.writestr("2013/README", "The first survey, with the old probe.\n")


def _photo(chance: random.Random, year: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Pocket 100" if year < 2016 or chance.random() < 0.2 else "Field Pro"
    taken = f"{year}:{chance.randint(4, 9):02}:{chance.randint(1, 28):02} 12:00:00"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    buffer = io.BytesIO()
    Image.frombytes("RGB", (160, 120), chance.randbytes(160 * 120 * 3)).save(buffer, "JPEG", exif=exif)
    return buffer.getvalue()


def _run(chance: random.Random, number: int) -> bytes:
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as run:
        run.attrs["probe"] = "AB"[number % 2]
        run.attrs["depth"] = depth = 1.5 * number
        middle = 4 + 16 / (1 + (depth / 12) ** 4) + (2 if number % 2 and number > 14 else 0)
        run["temperature"] = [chance.gauss(middle, 0.5) for _ in range(2000)]
    return buffer.getvalue()
