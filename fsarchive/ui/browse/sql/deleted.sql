select *, if(kind <> 'dir', size, null) as total_size, if(kind <> 'dir', allocated, null) as total_allocated,
       greatest(atime, mtime) as used
from ($found)
-- In a bucket, a file and a folder may share a path.
qualify row_number() over (partition by host, path, kind = 'dir' order by valid_to desc nulls first) = 1
    and (ended = 'removed' or $is_left_out) and valid_to <= $at
