with unused as materialized (
  select host, path, parent, total_size, $allocated as allocated, $bytes as bytes, total_files, last_used from $folders
  where $large and last_used < $since and total_files > 0 and complete
), cold as (
  from unused anti join (select host, unnest(list_append(ancestors_of(path), path)) as path from $unseen) using (host, path)
)
select host, path, total_size, allocated, total_files, epoch_us(last_used)
from cold anti join (select host, path as parent from cold) using (host, parent)
order by bytes desc nulls last, host, path
limit $limit
