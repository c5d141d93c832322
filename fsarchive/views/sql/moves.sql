-- The topmost folders that a scan found moved, newest first. An unchanged time shows that the inode was not reused.
with gone as materialized (
  -- Another folder may have taken the path in the same scan.
  select source, parent, name, kind, inode, mtime, valid_to as time from $versions
  where ended = 'removed' or (ended = 'changed' and kind = 'dir')
), kept as materialized (
  select source, time, kind, gone.parent as old_parent, gone.name as old_name, come.parent, come.name, gone.mtime = come.mtime as is_same
  from gone join (select *, valid_from as time from $versions) come using (source, kind, inode, time)
  where (gone.parent, gone.name) <> (come.parent, come.name)
), moved as materialized (
  from (select *, path_of(old_parent, old_name) as was, path_of(parent, name) as path from kept where kind = 'dir')
  where is_same or (source, time, was, path) in (select (source, time, old_parent, parent) from kept where is_same)
)
select source, was, path, epoch_us(time) from moved
where old_name <> name or (source, time, old_parent, parent) not in (select (source, time, was, path) from moved)
order by time desc
