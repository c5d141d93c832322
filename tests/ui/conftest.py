import tempfile
from pathlib import Path

import pytest

from tests.ui import packed as packed_archive


@pytest.fixture(scope="session")
def packed():
    """In a folder that other users can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield packed_archive.build(Path(folder).resolve())
