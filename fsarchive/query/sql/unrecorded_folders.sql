-- On most disks a folder has two links, plus one for each subfolder. A matching count proves that none was
-- left out.
select host, path, 'snapshot' as kind, 'its scan may have left out a snapshot folder or an archive in it' as message
from $entries e join $directories d using (host, path)
where e.kind = 'dir' and nlink is distinct from 2 + d.dirs
