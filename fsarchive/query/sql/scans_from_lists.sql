-- The latest of those that left out the same, as `views/last_scans` has it.
select source, root, max(epoch_us(scanned_at)), coalesce(message, case when entries is not null then '' end), true
from $scans where status in $chained_statuses and from_list
group by all
