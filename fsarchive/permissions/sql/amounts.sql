-- The amounts for the folders that are recounted, from the children that the user sees. Other folders keep
-- their stored totals. A row with no `dirs` says that its folder exists, and carries that folder's own
-- blocks.
with seen as materialized (
  select moment, parent, path_of(parent, name) as path, kind, size, allocated, mtime, atime, kind = 'dir' and path in (from recounted) as is_recounted
  from (select *, $closed as closed from $children) join $moments on $holding
  where $shown
), whole as (
  select moment, path_of(parent, name) as path, 'dir' as kind, total_dirs, total_files, total_size, total_allocated, newest_mtime, newest_atime
  from $totals join $moments on $holding
)
select moment, parent, count(*) filter (kind = 'dir') as dirs, count(*) filter (kind <> 'dir') as files,
       max(coalesce(epoch_us(if(kind = 'dir', newest_mtime, mtime)), $unknown)) filter (not is_recounted and (kind <> 'dir' or total_files > 0)),
       max(epoch_us(if(kind = 'file', atime, newest_atime))) filter (not is_recounted),
       dirs + coalesce(sum(total_dirs) filter (not is_recounted), 0), files + coalesce(sum(total_files) filter (not is_recounted), 0),
       coalesce(sum(if(kind = 'dir', total_size, size)) filter (not is_recounted), 0),
       coalesce(sum(if(kind = 'dir', total_allocated, allocated)) filter (not is_recounted), 0)
from seen left join whole using (moment, path, kind)
group by moment, parent
union all
select moment, path, null, null, null, null, 0, 0, 0, coalesce(allocated, 0) from seen where is_recounted
