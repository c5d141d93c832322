-- A folder in which nothing changed is settled, and brings its stored totals in place of its own amounts.
from $folders anti join $settled using (parent, name)
union all by name
select parent, name, path_of(parent, name) as path, true as is_settled, total_dirs, total_files,
       if(total_files > 0, total_size, null) as total_size, total_allocated, total_errors,
       if(total_files > 0, coalesce(epoch_us(newest_mtime), $unknown_time), null) as newest_mtime,
       epoch_us(newest_atime) as newest_atime
from $settled
