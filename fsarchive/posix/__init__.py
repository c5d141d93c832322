"""All that is particular to Linux and macOS. The rest of fsarchive reaches the system through here."""
