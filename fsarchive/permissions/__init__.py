"""An archive as one user of the file system may see it."""
