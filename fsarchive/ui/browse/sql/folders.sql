-- A folder above a root has totals and no entry. A folder's date is that of the newest file beneath it.
select host, path, coalesce(d.parent, e.parent) as parent, coalesce(d.name, e.name) as name, 'dir' as kind,
       total_size, total_allocated, total_files, total_dirs, coalesce(complete, true) as complete,
       coalesce(last_modified, mtime) as mtime,
       coalesce(owner, uid::varchar) as owner, coalesce(closed, false) as closed
from $directories d
$join join (from $entries where kind = 'dir') e using (host, path)
