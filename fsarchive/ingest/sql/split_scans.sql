select id, host, $root as root, case when is_within(path, $root) then path else $root end as path,
       scanned_at, started_at, finished_at, status, content, $inner as source, true as inherited,
       lag(id) over (order by scanned_at) as previous,
       null::bigint as entries, null::bigint as added, null::bigint as changed, null::bigint as removed,
       null::bigint as errors, null::bigint as bytes_read, null::bigint as bytes_stored, null::varchar as message
from $scans s
where s.source = $outer and status in ('ok', 'partial') and (is_within(s.path, $root) or is_within($root, s.path))
