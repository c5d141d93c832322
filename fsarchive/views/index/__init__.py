"""Reading the indexes."""
