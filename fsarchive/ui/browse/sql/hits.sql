select e.host, e.path, e.parent, e.name, kind,
       case when kind = 'dir' then total_size else size end as total_size,
       case when kind = 'dir' then total_allocated when $is_real then allocated end as total_allocated,
       total_files, total_dirs, coalesce(complete, true) as complete, coalesce(d.last_modified, mtime) as mtime,
       coalesce(owner, uid::varchar) as owner,
       coalesce(closed, false) as closed$also
from ($found) e
left join (select *, 'dir' as kind from $directories where $matches) d using (host, parent, name, kind)
