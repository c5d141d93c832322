-- A newest time cannot be subtracted, nor the blocks of a file that may have another name. So those become unknown.
select t.* replace (
  t.dirs - coalesce(w.dirs, 0) as dirs, t.files - coalesce(w.files, 0) as files,
  t.total_dirs - coalesce(w.total_dirs, 0) as total_dirs, t.total_files - coalesce(w.total_files, 0) as total_files,
  t.total_size - coalesce(w.total_size, 0) as total_size,
  if(w.has_links, null, t.total_allocated - coalesce(w.total_allocated, 0)) as total_allocated,
  if(w.name is null, t.total_errors, 1) as total_errors,
  if(w.name is null, newest_mtime, null) as newest_mtime, if(w.name is null, newest_atime, null) as newest_atime)
from $totals t left join ($withheld) w using (source, parent, name, moment)
where not coalesce(w.is_withheld, false)
