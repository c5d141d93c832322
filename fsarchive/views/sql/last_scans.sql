-- Each source's last full scan, and the last refresh of each folder since. Pruned scans count.
select source, path, path = root as is_full, max(epoch_us(scanned_at)) as time,
       -- Its message says what it left out, unless its counts were removed to hide a label.
       arg_max_null(coalesce(message, case when entries is not null then '' end), scanned_at) as left_out
from $scans where status in $chained_statuses and path is not null
group by source, path, root
qualify time >= max(if(is_full, time, 0)) over (partition by source)
