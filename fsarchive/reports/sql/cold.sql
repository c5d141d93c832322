with old as materialized (
  select host, path, parent, total_size, $allocated as allocated, $bytes as bytes, total_files, last_used from $folders
  where $large and last_used < $latest and total_files > 0 and complete
), cold as materialized (
  -- If any unseen path lies in a folder, the next one in the tree's order does.
  select u.* from (select *, tree_key(host, path) as key from $unused) u
  asof left join (select *, tree_key(host, path) as key from $unseen) g on u.host = g.host and u.key <= g.key
  where not coalesce(is_within(g.path, u.path), false)
)
select host, path, total_size, allocated, total_files, epoch_us(last_used)
from cold anti join (select host, path as parent from cold) using (host, parent)
order by bytes desc nulls last, host, path
limit $limit
