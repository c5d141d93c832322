select s.host, s.root, t.total_size, t.total_files, t.total_errors = 0 as complete, s.content, log.scans, log.scanned_at
from $sources s
left join $totals t on t.source = s.id
join (
  select source, count(*) as scans, max(scanned_at) as scanned_at from $scans
  where status in $retained_statuses group by source
) log on log.source = s.id
order by s.host, s.root
