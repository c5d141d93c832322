"""Writing the indexes, which make searches and reports quick. Parts that no index covers are read directly.

One index covers up to 32 parts, and may lag. An index for each part would mean too many files to open. A single one
could not be sorted in bounded memory, and would be outdated whenever any part changed.

The names have their folders, but no attributes. Fetching those costs about 1 ms a hit, but saves storing them twice more.
"""
