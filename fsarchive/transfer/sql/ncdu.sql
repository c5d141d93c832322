-- Depth first: a folder, its files, then its subfolders. What has no blocks, as in a bucket, takes its size.
-- The last column is what follows the name in the entry's JSON object, without the values that are null.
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
select parent, name, kind is not distinct from 'dir', concat(
  ',"asize":' || size, ',"dsize":' || coalesce(allocated, size), ',"uid":' || uid, ',"gid":' || gid,
  ',"mode":' || (mode | case kind $file_types else 0 end),
  case when epoch_us(mtime) >= 0 then ',"mtime":' || epoch_us(mtime) // 1000000 end,
  ',"dev":' || device,
  case when $may_be_link then concat(',"ino":', inode, ',"nlink":' || nlink, ',"hlnkc":true') end,
  case when kind in ('file', 'dir') then '' else ',"notreg":true' end,
  case when kind = 'dir' and path in (from failed) then ',"read_error":true' end
)
from $entries
order by prefix_of(case when kind = 'dir' then path else parent end), kind <> 'dir', name
