select host, path, parent, name, kind, total_size, null::bigint as total_allocated, total_files, total_dirs,
       complete or kind <> 'dir' as complete, mtime, coalesce(owner, uid::varchar) as owner, closed,
       container, format, problem
from ($described)
