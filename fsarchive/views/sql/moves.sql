-- A move shows only if both its ends do. If two archives have each found it, it shows twice.
select host, o.path as old_path, n.path, o.valid_from as left_at, n.valid_from as came_at, n.is_folder, n.evidence, n.certain,
       o.source as old_source, n.source, n.inode, n.btime
from (select *, path_of(parent, name) as path from $ends where is_old) o
join (select *, path_of(parent, name) as path from $ends where not is_old) n using (host, move)
