-- A folder that was found gone is in doubt until a scan covers it.
select e.host, epoch_us(e.scanned_at), epoch_us(min(later.scanned_at))
from (from $errors where kind = 'missing' and (is_within(path, $path) or is_within($path, path))) e
left join (from $scans where status in $chained_statuses) later
  on e.source = later.source and e.scanned_at < later.scanned_at and is_within(e.path, later.path)
group by e.host, e.source, e.path, e.scanned_at
