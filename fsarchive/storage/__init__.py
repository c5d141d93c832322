"""Bytes and locks: the folder or bucket that keeps an archive, and DuckDB's way to it."""
