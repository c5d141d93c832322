"""Running a test on an encrypted archive too."""

import pytest

import fsarchive
from fsarchive.storage.encryption import keys

PASSPHRASE = "correct horse battery staple"

# The fixture `encrypted` then sets the passphrase, and makes `arc` an encrypted archive.
also_encrypted = pytest.mark.parametrize(
    "encrypted", [False, True], ids=["plain", "encrypted"], indirect=True
)
only_encrypted = pytest.mark.parametrize("encrypted", [True], ids=["encrypted"], indirect=True)


def new_archive(path, encrypted, **options):
    """An encrypted one gets a key that is quick to derive, as tests open it hundreds of times."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keys, "MEMORY_KIB", 128)
        return fsarchive.open(path, create=True, passphrase=PASSPHRASE if encrypted else None, **options)
