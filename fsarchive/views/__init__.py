"""Reading: what one reader sees of one commit, as SQL."""
