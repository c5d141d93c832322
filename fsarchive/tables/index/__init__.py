"""Writing the indexes, which make searches and reports quick. Parts that no index covers are read directly."""
