-- A folder has two links, and one more for each folder in it; on APFS, for each entry.
select path, 'its link count shows folders that the listing lacks' as message
from $folders f
left join (select parent as path, count(*) filter (kind = 'dir') as dirs, count(*) as children from $listed group by parent) using (path)
where f.nlink - 2 > coalesce(dirs, 0) and f.nlink - 2 <> coalesce(children, 0)
