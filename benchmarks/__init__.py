"""fsarchive side by side with the tools people use now. `make bench` runs it; docs/performance.md has the method."""
