with old as materialized (
  select host, path, parent, total_size, $allocated as allocated, $bytes as bytes, total_files, last_used from $folders
  where $large and last_used < $latest and total_files > 0 and complete
), owned as (
  select host, path, arg_max(since, length(top)) as own
  from (select host, path, unnest(folders_at(path, $depths)) as top from old) join $sources using (host, top)
  group by all
), nested as (
  select host, path, min(since) as earliest from (select *, unnest(ancestors_of(top)) as path from $sources) group by all
), cold as (
  from (from old left join owned using (host, path) left join nested using (host, path) where last_used < least(own, earliest))
  anti join (select host, unnest(list_append(ancestors_of(path), path)) as path from $unseen) using (host, path)
)
select host, path, total_size, allocated, total_files, epoch_us(last_used)
from cold anti join (select host, path as parent from cold) using (host, parent)
order by bytes desc nulls last, host, path
limit $limit
