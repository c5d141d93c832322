"""Work on plain Parquet files, which never touches an archive: sorted union, merge join, and joining small files."""
