-- A value and not a join, so that it costs nothing for each row unless the column is used.
greatest($whole, make_timestamptz([
  list_max([r.times[list_position(r.keys, folder || $source)] for folder in folders_at(path_of(parent, name), r.depths)])
  for r in [$refreshes]
][1]))
