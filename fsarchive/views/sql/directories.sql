select
  host, path_of(parent, name) as path, parent, name, depth_of(path)::integer as depth,
  dirs, files, total_dirs, total_files, total_size, total_allocated, total_errors = 0 as complete, total_files is null as closed,
  newest_mtime as last_modified, if(newest_mtime is null, null, greatest(newest_mtime, newest_atime)) as last_used
from $totals
