"""Answers as tables, files and charts."""
