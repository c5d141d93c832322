update $candidates c set content_flag = gap.flag
from (
  select path, min(if(kind = 'archived', 'offline', kind)) as flag
  from $gaps where kind in ('gone', 'offline', 'archived', 'changing', 'unreadable') group by path
) gap
where kind = 'file' and path_of(parent, name) = gap.path
  and exists (from $files f where f.parent = c.parent and f.name = c.name)
