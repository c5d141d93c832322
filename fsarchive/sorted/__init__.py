"""Sorted Parquet tables of any kind: writing, uniting and joining them in bounded memory."""

from fsarchive.sorted.join import merge_join
from fsarchive.sorted.tables import write_sorted
from fsarchive.sorted.union import sorted_union

__all__ = ["merge_join", "sorted_union", "write_sorted"]
