select v.* exclude ($internal), s.id as scan
from $versions v
left join (from $scans where status in $retained_statuses) s on (s.source = v.source and s.scanned_at = v.valid_from)
order by v.valid_from desc
