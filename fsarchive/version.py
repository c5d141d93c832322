__version__ = "0.4.0"

# The on-disk format that this release writes, and the newest that it reads (docs/format.md).
FORMAT_VERSION = 3
