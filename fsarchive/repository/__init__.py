"""Commits: the documents that say which files an archive consists of, and the checks of those files."""
