"""Questions put to an archive. Each builds SQL over a `State` and hands back a lazy `Result`."""
