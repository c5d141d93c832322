select id, host, coalesce(path, root) as path, scanned_at, status, lag(id) over (partition by source order by scanned_at) as previous
from $scans
where status in $retained_statuses and (is_within(path, $path) or is_within($path, path) or from_list and (is_within(root, $path) or is_within($path, root)))
qualify row_number() over (partition by id order by inherited) = 1
order by scanned_at desc, host, path
limit $limit
