-- Depth first: a folder, its files, then its subfolders. What has no blocks, as in a bucket, takes its size.
with gaps as materialized (
  select path, kind from $gaps
), failed as (
  select path from gaps
  union
  select e.path from $entries e semi join (from gaps where kind in ('only-folders', 'missing')) g on is_within(e.path, g.path)
  where e.kind = 'dir'
  union
  select $top from gaps where is_within($top, path)
  union
  select parent_of(path) from gaps anti join (from $entries where kind = 'dir') using (path)
)
select path, kind, kind = 'dir' and path in (from failed),
       size, coalesce(allocated, size), uid, gid, mode,
       case when epoch_us(mtime) >= 0 then epoch_us(mtime) // 1000000 end,
       device, case when kind <> 'dir' and coalesce(nlink, 2) > 1 then inode end as ino,
       case when ino is not null then nlink end
from $entries
order by prefix_of(case when kind = 'dir' then path else parent end), kind <> 'dir', name
