-- A row for each folder and each scan that covered any of it, with every source as it stood then.
with scanned as materialized (
  select id, host, root, path, scanned_at from $scans
  where status in $retained_statuses and path is not null
), folders as materialized (
  from $folders
), moments as (
  select host, folder, scanned_at, arg_min(id, length(root)) as scan
  from (
    from (select *, unnest(ancestors_of(folder)) as path from folders) join scanned using (host, path)
    union all by name
    from folders join (select *, unnest(list_append(ancestors_of(path), path)) as folder from scanned) using (host, folder)
  )
  group by all
), totals as (
  -- A folder's totals are those in its own source, and those of the roots beneath it.
  select *, path_of(parent, name) as folder from $own
  union all
  select *, unnest(ancestors_of(path_of(parent, name))) from $roots
)
select m.host, m.folder, scan, scanned_at, sum(total_files)::bigint as files, sum($bytes)::bigint as bytes,
       coalesce(sum(total_errors), 0) = 0 as complete
from moments m left join totals t
  on m.host = t.host and m.folder = t.folder and scanned_at >= valid_from and scanned_at < coalesce(valid_to, 'infinity')
group by all
