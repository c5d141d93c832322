-- The amounts that no entry has by itself: a hard-linked file takes its space once, and errors count.
with pairs as (
  -- The folders of each name of a hard-linked file and of its previous name, with their closing slashes.
  select prefix_of(parent) as prefix, prefix_of(previous) as previous, sum(allocated) as allocated from $further group by all
), forks as (
  select *, list_position(list_transform(list_zip(string_split(prefix, '/')[:-2], string_split(previous, '/')[:-2]),
                                         lambda pair: pair[1] is distinct from pair[2]), true) as fork
  from pairs
), repeated as (
  -- Each extra name is subtracted, in the deepest folder that also holds the previous name.
  select folder_at(prefix, coalesce(fork - 2, depth_of(prefix || 'x') - 1)) as path,
         -if(allocated > $most, $most, allocated)::bigint as total_allocated
  from forks
)
from $no_amounts
union all by name
from $wanted
union all by name
select path, 1 as total_errors from $errors
