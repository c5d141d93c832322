-- With the columns of described.sql. A folder's totals count an inner container as one file, as those of entries do.
with by_parent as materialized (
  select
    parent, count(*) filter (kind = 'dir') as dirs, count(*) filter (kind <> 'dir') as files,
    coalesce(sum(size) filter (kind <> 'dir'), 0) as size, list(path) filter (format is not null) as containers
  from $beneath group by parent
), packed as (
  select parent from (
    select parent, unnest(ancestors_of(parent) || [parent]) as path from by_parent
    where (select count(containers) from by_parent) > 0)
  semi join (select unnest(containers) as path from by_parent) using (path)
), totals as (
  select
    folder_at(parent, $depth) as folder,
    sum(dirs) filter (parent = folder) as dirs, sum(files) filter (parent = folder) as files,
    sum(p.dirs) as total_dirs, sum(p.files) as total_files, sum(size) as total_size
  from by_parent p anti join packed using (parent) group by folder
)
select
  e.* exclude ($hidden, identity, content, $members),
  $counts,
  if(kind = 'dir', coalesce(t.total_size, 0), e.size)::bigint as total_size, 0::bigint as total_allocated,
  if(kind = 'dir', $is_complete, problem is null) as complete, false as closed,
  container, format, problem
from $entries e left join totals t on t.folder = e.path
order by name, kind
