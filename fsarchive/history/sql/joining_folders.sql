-- The deepest folder that holds the two folders `one` and `other`, which are given with their closing slashes.
select * exclude (one, other, fork), folder_at(one, coalesce(fork - 2, depth_of(one || 'x') - 1)) as path from (
  select *, list_position(list_transform(list_zip(string_split(one, '/')[:-2], string_split(other, '/')[:-2]),
                                         lambda pair: pair[1] is distinct from pair[2]), true) as fork
  from $pairs
)
