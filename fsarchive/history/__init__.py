"""Editing the record: totals, splits, labels, moves and the run log. Scans, maintenance and transfers share it."""
