-- The amounts at each path, which count for the folder there and all folders above it.
select parent as path, count(*) filter (kind = 'dir') as dirs, count(*) - dirs as files, dirs as total_dirs, files as total_files,
       if(sum(size) filter (kind <> 'dir') > $most, $most, sum(size) filter (kind <> 'dir'))::bigint as total_size,
       if(sum(allocated) filter (kind <> 'dir') > $most, $most, sum(allocated) filter (kind <> 'dir'))::bigint as total_allocated,
       max(coalesce(epoch_us(mtime), $unknown_time)) filter (kind <> 'dir') as newest_mtime,
       -- Reading a link's target, as a scan does, sets its access time.
       max(epoch_us(atime)) filter (kind = 'file') as newest_atime
from $entries group by parent
union all by name
select * exclude (parent, name) from $pending
