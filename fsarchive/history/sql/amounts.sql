-- The amounts at each path, which count for the folder there and all folders above it.
select parent as path, count_if(kind = 'dir')::bigint as dirs, count(*) - dirs as files, dirs as total_dirs, files as total_files,
       if(sum(its_size) > $most, $most, sum(its_size))::bigint as total_size,
       if(sum(its_allocated) > $most, $most, sum(its_allocated))::bigint as total_allocated,
       max(if(kind = 'dir', null, coalesce(epoch_us(mtime), $unknown_time))) as newest_mtime,
       -- Reading a link's target, as a scan does, sets its access time.
       epoch_us(max(if(kind = 'file', atime, null))) as newest_atime
from (select *, if(kind = 'dir', null, size) as its_size, if(kind = 'dir', null, allocated) as its_allocated from $entries)
group by parent
