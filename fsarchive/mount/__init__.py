"""Showing a recorded folder through FUSE."""
