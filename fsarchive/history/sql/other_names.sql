-- The folders in unlabelled sources that are, or were, one of the labelled folders, each with the labelled
-- folder's path.
with own as materialized (
  select path, parent, name, kind, size, mtime, etag, inode, coalesce(volume, device::varchar) as disk, min(valid_from) as since
  from $own group by all
), theirs as not materialized (
  select host, path, parent, name, kind, size, mtime, etag, inode, coalesce(volume, device::varchar) as disk, ended, valid_to from $open
), same_inode as materialized (
  -- The time shows that the inode was not used again for another file.
  select t.host, t.path as was, t.parent as old_parent, o.path, o.parent, t.kind from theirs t join own o using (disk, inode, kind, mtime)
), by_child as (
  select t.host, t.path as was, o.path from theirs t join own o using (disk, inode, kind)
  semi join same_inode child on child.host = t.host and child.old_parent = t.path and child.parent = o.path
), by_turn as (
  -- If a folder vanished in the scan in which its inode appeared elsewhere, it may have been moved and then
  -- refilled.
  select t.host, t.path as was, o.path from theirs t join own o using (disk, inode, kind)
  where kind = 'dir' and t.ended = 'removed' and t.valid_to = o.since
), left_files as (
  -- A move to another disk, or in a bucket, keeps only names, sizes and times.
  select host, t.parent as was, o.parent as path, count(distinct t.name) as files
  from (select *, $likeness as likeness from theirs where kind = 'file' and ended = 'removed' and host = $host) t
  join (select *, $likeness as likeness from own where kind = 'file' qualify row_number() over (partition by likeness order by path) <= 8) o
  using (likeness)
  group by all
), by_files as (
  select host, was, path from left_files
  join (select host, parent as was, count(distinct name) as held from theirs where kind = 'file' group by all) using (host, was)
  semi join (select host, path as was from theirs where kind = 'dir' and ended = 'removed') using (host, was)
  where 2 * files > held
)
select host, was, path from same_inode where kind = 'dir' union from by_child union from by_turn union from by_files
order by was
