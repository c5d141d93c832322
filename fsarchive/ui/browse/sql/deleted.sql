select *, if(kind <> 'dir', size, null) as total_size, if(kind <> 'dir', allocated, null) as total_allocated,
       greatest(atime, mtime) as used, epoch_us(valid_from)::varchar as version
from ($last_versions)
where (ended = 'removed' or $is_left_out) and valid_to <= $at
