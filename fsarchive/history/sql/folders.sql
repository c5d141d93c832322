-- Folders with their own amounts. A folder in which nothing changed is `settled`, and keeps its stored totals.
select parent, name, path_of(parent, name) as path, t.name is not null as is_settled, total_dirs, total_files,
       if(total_files > 0, total_size, null) as total_size,
       if(is_settled, total_allocated, allocated) as total_allocated,
       if(is_settled, total_errors, ($is_unseen)::bigint) as total_errors,
       if(total_files > 0, coalesce(epoch_us(newest_mtime), $unknown_time), null) as newest_mtime,
       epoch_us(newest_atime) as newest_atime
from (from $entries where kind = 'dir') left join $settled t using (parent, name)
