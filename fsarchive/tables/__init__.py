"""Sorted, versioned Parquet tables, and how they are written."""
