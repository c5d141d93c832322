-- The blocks of hard-linked files that lie in several children of a recounted folder, and so were added more
-- than once.
with links as materialized (
  select parent, name, $same_file, allocated, valid_from, valid_to, $closed as closed from $versions
), names as materialized (
  select moment, path_of(parent, name) as path, parent, $same_file, allocated
  from links join $moments on $holding
  where $shown
), beneath as (
  select *, folder_at(path, max(depth_of(folder)) over (partition by moment, path) + 1) as child
  from (select *, unnest(folders_at(parent, $depths)) as folder from names)
  where folder in (from recounted)
)
select moment, folder, sum(extra)
from (
  select moment, folder, (count(distinct child) - 1) * max(allocated) as extra from beneath
  group by moment, folder, $same_file
)
group by moment, folder having sum(extra) > 0
