"""Encrypted archives: a wrapper around any back end, its keys, and where passphrases come from."""
