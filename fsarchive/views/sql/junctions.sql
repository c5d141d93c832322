-- A source counts only its own paths. Each folder above a root also gets that root's totals.
with roots as (
  select *, path_of(parent, name) as path, total_files is null as is_closed from $roots
), implied as (
  select host, unnest(ancestors_of(path)) as path from roots
  except
  select host, path_of(parent, name) from $recorded
), lifted as (
  select host, unnest(ancestors_of(path)) as folder, (folder = parent_of(path))::bigint as dirs,
         coalesce(total_dirs, 0) + 1 as total_dirs, if(is_closed, 0, total_files) as total_files, if(is_closed, 0, total_size) as total_size, total_allocated, total_errors,
         newest_mtime, newest_atime
  from (from roots union all by name select *, 0 as total_dirs from implied)
), shared_links as (
  -- A file with names in several sources was counted by each of them.
  select host, folder, (1 - count(distinct source)) * max(allocated) as total_allocated
  from (
    select *, unnest(ancestors_of(path)) as folder
    from (
      select host, source, path_of(parent, name) as path, $same_file, allocated from $links
      qualify count(distinct source) over (partition by host, $same_file) > 1
    )
  )
  group by host, folder, $same_file
  having count(distinct source) > 1
), above as materialized (
  select *, parent_of(folder) as parent, name_of(folder) as name
  from (from lifted union all by name from shared_links)
  where $in_span
)
-- The other folders are not grouped, so that a condition on their totals reaches the files.
select host, parent, name, dirs, files, total_dirs, total_files, total_size, total_allocated, total_errors, newest_mtime, newest_atime
from $own anti join above using (host, parent, name)
union all
select
  host, parent, name, sum(dirs)::bigint as dirs, coalesce(sum(files), 0)::bigint as files,
  sum(total_dirs)::bigint as total_dirs, sum(total_files)::bigint as total_files,
  sum(total_size)::bigint as total_size, sum(total_allocated)::bigint as total_allocated,
  sum(total_errors)::bigint as total_errors,
  if(bool_or(total_files > 0 and newest_mtime is null), null, max(newest_mtime)) as newest_mtime, max(newest_atime) as newest_atime
from (from $recorded semi join above using (host, parent, name) union all by name from above)
group by host, parent, name
