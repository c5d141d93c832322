"""Files' bytes: chunks, the packs that hold them, and reading them back."""
