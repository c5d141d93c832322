-- Only the scan of a mounted disk logs its volumes, and only that looks up the names of owners.
select host from $scans where status in $retained_statuses
group by host, source
having max(epoch_us(scanned_at)) filter (volumes is null and from_list is not true)
       >= coalesce(max(epoch_us(scanned_at)) filter (path = root and scanned_at <= $since), $earliest)
