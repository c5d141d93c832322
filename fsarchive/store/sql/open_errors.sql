with covered as (
  select source, path, max(scanned_at) as scanned_at
  from $scans
  where status in ('ok', 'partial', 'pruned', 'absent')
  group by all
)
select e.*
from $errors e
semi join covered c on e.source = c.source and e.scanned_at = c.scanned_at
anti join covered later on e.source = later.source and e.scanned_at < later.scanned_at and is_within(e.path, later.path)
