"""Changing an archive: leases, commits and vacuum."""
