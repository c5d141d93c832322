"""A picture's size and EXIF. No pixel is decoded."""

import math
import re
import warnings
from contextlib import suppress
from datetime import datetime
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from pillow_heif import register_heif_opener

from fsarchive.content_file import ContentFile

Tags = dict[int, Any]

Image.MAX_IMAGE_PIXELS = None
register_heif_opener()

# Each of Pillow's formats that is read. Its own tests take any text that begins with "BM" for a bitmap.
# Raw files with a signature of their own (CR3, ORF, RAF, RW2) get no row. WebP, AVIF and HEIF are read whole.
_SIGNATURE = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff)|(?P<PNG>\x89PNG)|(?P<GIF>GIF8[79]a)|(?P<TIFF>II[*+]\0|MM\0[*+])"
    rb"|(?P<WEBP>RIFF....WEBP)|(?P<AVIF>....ftypavi[fs])|(?P<HEIF>....ftyp(?:hei[cxms]|mif1))"
    rb"|(?P<BMP>BM.{13}\0\0\0)|(?P<JPEG2000>\0\0\0\x0cjP  |\xffO\xffQ)|(?P<PSD>8BPS\0\x01)",
    re.DOTALL,
)
_LONGEST_EXIF = 1 << 16


class _Header(NamedTuple):
    size: tuple[int, int]
    tags: Tags  # the picture's own, and EXIF's
    gps: Tags


def describe(file: ContentFile) -> list[dict[str, object]]:
    found = _SIGNATURE.match(file.read(32))
    if not (found and found.lastgroup):
        return []
    # Pillow warns of each odd tag, and leaves it out.
    with warnings.catch_warnings(action="ignore"):
        (width, height), tags, gps = _tiff(file) if found["TIFF"] else _opened(file, found.lastgroup)
    if tags.get(Base.Orientation) in (5, 6, 7, 8):
        width, height = height, width
    exif = {"taken": _taken(tags), "camera": _camera(tags), "has_position": _has_position(gps)}
    return [{"width": width, "height": height, **exif}]


def _opened(file: ContentFile, kind: str) -> _Header:
    try:
        image = Image.open(file, formats=[kind])
    except UnidentifiedImageError:
        raise ValueError(f"the header of this {kind} is damaged") from None
    if kind == "PNG":
        # EXIF may follow the pixels, and PNG's own `getexif` would decode them to get there.
        file.seek(max(0, file.size - _LONGEST_EXIF))
        if late := re.search(rb"eXIf((?:II\*\0|MM\0\*).*)", file.read(), re.DOTALL):
            image.info.setdefault("exif", late[1])
    exif = Image.Image.getexif(image)
    return _Header(image.size, {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo))


def _tiff(file: ContentFile) -> _Header:
    """Reads just the tags, as Pillow opens no raw file or many-banded image whose pixels it cannot decode."""
    file.seek(0)
    start = file.read(16)
    # Pillow knows BigTIFF only by its little-endian mark, so the byte order is given apart.
    marked = b"II+\0" + start[4:] if b"+" in start[:4] else start[:8]
    directory = partial(ImageFileDirectory_v2, marked, prefix=start[:2])

    def tags_at(offset: int | None, group: int | None = None) -> Tags:
        tags = directory(group=group)
        if offset:
            file.seek(offset)
            tags.load(file)
        return dict(tags)

    first = tags_at(directory().next)
    # A raw file begins with its preview, and keeps the picture itself beneath that.
    images = [first, *map(tags_at, _values(first.get(Base.SubIFDs, ()))[:16])]
    sizes: list[Any] = [(each.get(Base.ImageWidth), each.get(Base.ImageLength)) for each in images]
    sizes = [size for size in sizes if all(isinstance(side, int) for side in size)]
    if not sizes:
        raise ValueError("the header of this TIFF is damaged")
    exif, gps = (tags_at(first.get(group), group) for group in (IFD.Exif, IFD.GPSInfo))
    return _Header(max(sizes, key=math.prod), first | exif, gps)


def _taken(tags: Tags) -> datetime | None:
    """Not the tag DateTime, which editors set."""
    for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized):
        with suppress(ValueError):
            taken = datetime.strptime(re.sub(r"\D", " ", _text(tags.get(tag))[:19]), "%Y %m %d %H %M %S")
            if 1826 <= taken.year < 2100 and taken != datetime(1970, 1, 1):
                return taken
    return None


def _camera(tags: Tags) -> str | None:
    make, model = _text(tags.get(Base.Make)), _text(tags.get(Base.Model))
    # As for "NIKON CORPORATION" and "NIKON D90".
    if model.lower().startswith(make.lower().partition(" ")[0]):
        return model or None
    return f"{make} {model}".strip()


def _has_position(gps: Tags) -> bool:
    """A camera without a fix writes no coordinates, or zeros, or 0/0."""
    latitude, longitude = (_values(gps.get(tag, ())) for tag in (GPS.GPSLatitude, GPS.GPSLongitude))
    numbers = [part for part in latitude + longitude if isinstance(part, Real)]
    return bool(latitude and longitude) and any(abs(float(number)) > 0 for number in numbers)


def _values(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return value.partition("\0")[0].strip()[:200] if isinstance(value, str) else ""
