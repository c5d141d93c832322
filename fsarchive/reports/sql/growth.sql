-- One row for each time a host was scanned, with every source as it stood then.
with moments as (
  select s.host, scanned_at, arg_min(s.id, length(s.root)) as scan
  from $scans s semi join $sources wanted on s.source = wanted.id
  where status in $held_statuses and (is_within(s.path, $path) or is_within($path, s.path))
  group by all
)
select m.host, scan, scanned_at, coalesce(sum(total_files), 0)::bigint as total_files,
       coalesce(sum($bytes), 0)::bigint as total_size, coalesce(sum(total_errors), 0) = 0 as complete
from moments m
left join $totals t on m.host = t.host and scanned_at >= valid_from and scanned_at < coalesce(valid_to, 'infinity')
group by m.host, scan, scanned_at
