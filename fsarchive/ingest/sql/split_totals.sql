-- Each folder above the new root loses the root's totals, at every time when either changed.
create table reduced as
with above as (
  select *, path_of(parent, name) as path from $above
), linked as materialized (
  select * from $versions
  semi join (select device, inode from $versions where nlink > 1 and kind <> 'dir') using (device, inode)
), moments as (
  select distinct unnest([valid_from, valid_to]) as moment
  from (
    select valid_from, valid_to from above
    union select valid_from, valid_to from $inner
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
       a.dirs - (i.name is not null and a.path = parent_of($root))::bigint as dirs, a.files,
       a.total_dirs - coalesce(i.total_dirs + 1, 0) as total_dirs,
       a.total_files - coalesce(i.total_files, 0) as total_files,
       a.total_size - coalesce(i.total_size, 0) as total_size,
       (a.total_allocated - coalesce(i.total_allocated, 0) + coalesce(s.allocated, 0))::bigint as total_allocated,
       a.total_errors - coalesce(i.total_errors, 0) as total_errors,
       p.moment as valid_from, p.until as valid_to
from periods p
join above a on p.moment >= a.valid_from and p.moment < coalesce(a.valid_to, 'infinity')
left join $inner i on p.moment >= i.valid_from and p.moment < coalesce(i.valid_to, 'infinity')
left join shared s on s.folder = a.path and s.moment = p.moment
