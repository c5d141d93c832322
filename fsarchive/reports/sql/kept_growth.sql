with changes as (
  select host, unnest([began, ended]) as time, unnest([files, -files]) as files, unnest([$measure, -$measure]) as bytes from $held
), running as (
  select host, time, sum(sum(files)) over so_far as files, sum(sum(bytes)) over so_far as bytes
  from changes group by host, time window so_far as (partition by host order by time)
)
select host, scan, scanned_at, coalesce(files, 0)::bigint as total_files, coalesce(bytes, 0)::bigint as total_size, complete
from (select *, epoch_us(scanned_at) as time from ($growth)) asof left join running using (host, time)
