select count(*) filter (size <= $small) as small_files, count(*) as files,
       (sum(size) filter (size <= $small))::bigint as size,
       (sum(bytes) filter (size <= $small))::bigint as allocated, host, parent as path
from $entries where kind = 'file'
group by host, parent
having small_files > 0
order by small_files desc, host, parent
limit $limit
