"""Who may read what: file permissions, secured columns, and the users of the web page."""
