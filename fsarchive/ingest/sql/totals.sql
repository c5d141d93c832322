-- The deepest folder that holds two folders, each given with its closing slash.
create or replace macro common_folder(a, b) as
  folder_at(a, coalesce(
    list_position(list_transform(list_zip(string_split(a, '/')[:-2], string_split(b, '/')[:-2]),
                                 lambda pair: pair[1] is distinct from pair[2]), true) - 2,
    depth_of(a || 'x') - 1));

-- In the order of `prefix_of`, a folder's subtree is one run of rows. So a running sum, read where the
-- run starts and where it ends, gives every total in one sort, however deep the tree.
create or replace table totals as
with entries as not materialized (
  select parent, name, kind, size, allocated, device, inode, nlink, mtime, last_seen from $entries
), folders as materialized (
  select parent, name, path_of(parent, name) as path, allocated, (last_seen is not null)::integer as errors
  from entries where kind = 'dir'
), direct as materialized (
  select parent as path, count(*) filter (kind = 'dir') as dirs, count(*) filter (kind <> 'dir') as files,
         coalesce(sum(size) filter (kind <> 'dir'), 0) as size, count(size) filter (kind <> 'dir') as measured,
         sum(allocated) filter (kind <> 'dir') as allocated
  from entries group by parent
), repeated_links as (
  -- Each further name of a file is taken off again, in the deepest folder that also holds the name before it.
  -- Size and mtime tell a reused inode in rows that an older scan left.
  select common_folder(prefix, previous) as path, -allocated as allocated
  from (
    select prefix_of(parent) as prefix, allocated,
           lag(prefix_of(parent)) over (partition by device, inode, size, mtime order by prefix_of(parent)) as previous
    from entries e
    -- An imported listing may have an inode without a device, a time or a count of names.
    semi join (from entries where coalesce(nlink, 2) > 1 and inode is not null and kind <> 'dir') l
      on e.inode = l.inode and e.size = l.size
     and e.device is not distinct from l.device and e.mtime is not distinct from l.mtime
    where kind <> 'dir'
  ) where previous is not null
), amounts as (
  select prefix_of(path) as position, * exclude (path) from (
    from direct
    union all by name select path, allocated, errors from folders
    union all by name from repeated_links
    union all by name select path, 1 as errors from $errors
  )
  union all by name
  select rtrim(path, '/') || '0' as position from folders
), before as materialized (
  select position, coalesce(sum(columns(* exclude (position))) over running, 0)
  from (select position, sum(columns(* exclude (position))), count(allocated) as sized from amounts group by position)
  window running as (order by position rows between unbounded preceding and 1 preceding)
)
select f.parent, f.name, coalesce(d.dirs, 0)::bigint as dirs, coalesce(d.files, 0)::bigint as files,
       (stop.dirs - start.dirs)::bigint as total_dirs, (stop.files - start.files)::bigint as total_files,
       case when stop.measured > start.measured or stop.files = start.files
            then least(stop.size - start.size, 9223372036854775807)::bigint end as total_size,
       case when stop.sized > start.sized then (stop.allocated - start.allocated)::bigint end as total_allocated,
       (stop.errors - start.errors)::bigint as total_errors
from folders f
left join direct d using (path)
join before start on start.position = prefix_of(f.path)
join before stop on stop.position = rtrim(f.path, '/') || '0'
