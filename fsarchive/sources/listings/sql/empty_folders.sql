select path from $folders where path not in (from $holders)
