with covered as (
  select source, path, max(scanned_at) as scanned_at
  from $scans
  where status in $chained_statuses
  group by all
  union all
  select source, path, max(scanned_at) from $errors where kind = 'cleared' group by all
)
select e.*
from (
  from $errors where kind in ('missing', 'forgotten')
    or kind <> 'cleared' and (source, scanned_at) in (select (source, scanned_at) from covered)
) e
anti join covered later on e.source = later.source and e.scanned_at < later.scanned_at and is_within(e.path, later.path)
