-- Subtract the path's totals from each folder above it, at every time at which either changed.
with above as (
  select *, path_of(parent, name) as path from $above
), taken as (
  select valid_from, valid_to, 1 as dirs, 0 as files, total_dirs + 1 as total_dirs, total_files, total_size,
         total_allocated, total_errors
  from $inner
  union all
  select valid_from, valid_to, 0, 1, 0, 1, size, allocated, 0 from $files
), linked as materialized (
  select * from $versions
  semi join (select device, inode from $versions where nlink > 1 and kind <> 'dir') using (device, inode)
), moments as (
  select distinct unnest([valid_from, valid_to]) as moment
  from (
    select valid_from, valid_to from above
    union select valid_from, valid_to from taken
    union select valid_from, valid_to from linked
  )
), periods as (
  select moment, lead(moment) over (order by moment) as until from moments where moment is not null
), shared as (
  -- A file with a name on each side was counted once, and from now on each side counts it.
  select folder, moment, sum(allocated) as allocated
  from (
    select distinct folder, moment, l.device, l.inode, l.size, l.mtime, l.allocated
    from (select *, unnest(ancestors_of(path)) as folder from linked where not is_within(path, $root)) l
    join linked inside on (l.device = inside.device and l.inode = inside.inode and l.size = inside.size
                           and l.mtime = inside.mtime and is_within(inside.path, $root))
    join periods on moment >= greatest(l.valid_from, inside.valid_from)
                and moment < coalesce(least(l.valid_to, inside.valid_to), 'infinity')
  )
  group by all
)
select a.parent, a.name,
       a.dirs - case when a.path = parent_of($root) then coalesce(i.dirs, 0) else 0 end as dirs,
       a.files - case when a.path = parent_of($root) then coalesce(i.files, 0) else 0 end as files,
       a.total_dirs - coalesce(i.total_dirs, 0) as total_dirs,
       a.total_files - coalesce(i.total_files, 0) as total_files,
       a.total_size - coalesce(i.total_size, 0) as total_size,
       (a.total_allocated - coalesce(i.total_allocated, 0) + coalesce(s.allocated, 0))::bigint as total_allocated,
       a.total_errors - coalesce(i.total_errors, 0) as total_errors,
       if($keeps_newest, a.newest_mtime, null) as newest_mtime, if($keeps_newest, a.newest_atime, null) as newest_atime,
       p.moment as valid_from, p.until as valid_to
from periods p
join above a on p.moment >= a.valid_from and p.moment < coalesce(a.valid_to, 'infinity')
left join (
  select moment, sum(columns(taken.* exclude (valid_from, valid_to)))::bigint
  from periods join taken on moment >= valid_from and moment < coalesce(valid_to, 'infinity')
  group by moment
) i on i.moment = p.moment
left join shared s on s.folder = a.path and s.moment = p.moment
