with kept as materialized (
  select key0 as host, key1 as source, key2 as folder, key3 as is_own, is_dir, is_further, previous, count, size, allocated from $rows
), lifted as (
  select *, unnest($above) as path from (
    from kept
    union all by name
    select distinct host, i.folder, true as is_own, true as is_dir, false as is_further, 1 as count
    from (select distinct host, source from kept) join $implied i using (source)
  )
  where folder <> ''
), summed as (
  select host, path, $totals,
         sum(count) filter (is_own and parent_of(folder) = path) as dirs,
         sum(count) filter (not is_dir and not is_further and folder = path) as files
  -- A folder holds its own blocks, but not itself.
  from (select * replace (if(is_own and folder = path, 0, count) as count) from lifted)
  where not is_further or is_within(previous, path)
  group by host, path
)
select d.* replace (
  if(closed, null, coalesce(s.dirs, 0))::bigint as dirs, if(closed, null, coalesce(s.files, 0))::bigint as files,
  if(closed, null, coalesce(s.total_dirs, 0)) as total_dirs, if(closed, null, coalesce(s.total_files, 0)) as total_files,
  case when closed then null when has_kept then s.total_size else 0 end as total_size,
  case when closed then null when has_kept then s.total_allocated else 0 end as total_allocated
), case when closed then null when has_kept then s.total_space else 0 end as total_space, coalesce(has_kept, false) as has_kept
from $directories d left join (select *, true as has_kept from summed) s using (host, path)
