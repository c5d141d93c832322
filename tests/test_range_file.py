"""The file behind stored contents, zips at URLs and buckets behaves as BytesIO does."""

import io
import random

from fsarchive.range_file import RangeFile


def test_random_seeks_and_reads_with_short_fetches():
    chance = random.Random(1)
    data = chance.randbytes(500)
    raw = RangeFile(len(data), lambda start, end: memoryview(data)[start : min(end, start + 7)])
    ours, truth = io.BufferedReader(raw, 16), io.BytesIO(data)
    for _ in range(300):
        step = chance.choice([(chance.randrange(600), 0), (chance.randrange(-600, 50), 2)])
        size = chance.randrange(-1, 80)
        assert (ours.seek(*step), ours.read(size)) == (truth.seek(*step), truth.read(size))
