select
  host, path, coalesce(e.parent, d.parent) as parent, coalesce(e.name, d.name) as name, e.ext,
  coalesce(e.depth, d.depth) as depth, folder_kind as kind,
  e.* exclude (host, path, parent, name, ext, depth, kind, folder_kind),
  d.dirs, d.files, d.total_dirs, d.total_files,
  coalesce(d.total_size, e.size) as total_size,
  case when d.name is null then e.allocated else d.total_allocated end as total_allocated,
  coalesce(d.complete, true) as complete
from (select *, kind as folder_kind from $entries) e
full join (select *, 'dir' as folder_kind from $directories) d using (host, path, folder_kind)
order by host, name, kind
