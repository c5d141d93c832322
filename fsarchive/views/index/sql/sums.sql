select * exclude (no_size, no_blocks) from (
  select ${keys}$is_known, sum(count)::bigint as count, sum(size) as size, sum(allocated) as allocated
  from $rows where $condition group by all
) where count <> 0 or size <> 0 or allocated <> 0
