"""The command line. Each command wraps the Archive method of the same name."""

from fsarchive.cli import asking, contents, history, recording, serving, sharing, upkeep
from fsarchive.cli.app import main

__all__ = ["asking", "contents", "history", "main", "recording", "serving", "sharing", "upkeep"]
