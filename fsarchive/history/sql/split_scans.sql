-- A scan of some other folder is a link in the chain too, but has no path here.
select id, host, $root as root,
       case when is_within(s.path, $root) then s.path when is_within($root, s.path) then $root end as path,
       scanned_at, started_at, finished_at, status, content, $inner as source, previous, true as inherited,
       null::bigint as entries, null::bigint as added, null::bigint as changed, null::bigint as removed,
       null::bigint as errors, null::bigint as bytes_read, null::bigint as bytes_stored,
       coalesce(message, if(s.entries is null, null, '')) as message, volumes, from_list
from $scans s
where s.source = $outer and status in $chained_statuses
