"""The made-up lab behind `fsarchive.demo()`."""
