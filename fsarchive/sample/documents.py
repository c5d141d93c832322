"""The small files whose bytes the demo archive stores."""

import struct
import zlib
from random import Random

ANALYSIS = b"""import pandas as pd

heights = pd.read_csv("../trial/heights.csv")
print(heights.groupby(["treatment", "week"]).height_cm.mean().unstack(0))
"""

NOTES = b"""Plots 1-4 are watered daily; plots 5-8 get half as much from week 2.
The gauge in plot 6 sticks: tap it before reading.
"""

_SECTIONS = {
    "Introduction": "Barley is grown where water is short, yet its early response to drought is poorly timed.",
    "Methods": "Eight plots were sown on one day. Four were watered in full, and four at half rate.",
    "Results": "The dry plots fell behind in week 3, and ended about a quarter shorter.",
    "Discussion": "Height alone shows drought a week before the leaves do.",
}


def draft(sections: int) -> bytes:
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in list(_SECTIONS.items())[:sections])
    return f"# Early height loss in barley under drought\n{body}".encode()


def heights(weeks: int) -> bytes:
    random, lines = Random(2), ["week,plot,treatment,height_cm"]
    for week in range(1, weeks + 1):
        for plot in range(1, 9):
            treatment, rate = ("watered", 7.1) if plot <= 4 else ("dry", 5.3)
            lines.append(f"{week},{plot},{treatment},{week * rate + random.gauss(0, 1.2):.1f}")
    return "\n".join([*lines, ""]).encode()


def photo(seed: int, width: int = 160, height: int = 120) -> bytes:
    """A PNG of stalks against the sky."""
    random = Random(seed)
    stalks = [
        (random.randrange(height // 4, height * 3 // 4), random.randrange(110, 180)) for _ in range(width)
    ]
    lines = (
        b"\0"
        + b"".join(bytes((60, green, 50) if y > top else (150 + y // 2, 200, 240)) for top, green in stalks)
        for y in range(height)
    )
    header = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    # Left uncompressed: what zlib makes of it differs between builds, and the tutorials show sizes.
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(lines), 0), b"IEND")
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
