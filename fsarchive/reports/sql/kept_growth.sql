with changes as (
  select host, unnest([began, ended]) as time, unnest([files, -files]) as files, unnest([$measure, -$measure]) as bytes from $unchanged
), running as (
  select host, time, sum(sum(files)) over so_far as files, sum(sum(bytes)) over so_far as bytes
  from changes group by host, time window so_far as (partition by host order by time)
)
select g.* exclude (time) replace (r.files::bigint as files, r.bytes::bigint as bytes)
from (select *, epoch_us(scanned_at) as time from $growth) g asof left join running r using (host, time)
