-- Each version, cut down to the periods that are not `hidden`. A piece that lies between two kept scans is left
-- out, since prune may have dropped the permissions of that time.
select * exclude (hidden, start, stop) replace (
  make_timestamptz(start) as valid_from, coalesce(make_timestamptz(stop), valid_to) as valid_to,
  if(stop is null, ended, 'excluded') as ended,
  least(checked_at, make_timestamptz(stop - 1)) as checked_at,
  if(stop is null, last_seen, least(checked_at, make_timestamptz(stop - 1))) as last_seen)
from (
  select *, list_min([p[1] for p in hidden if p[1] > start and coalesce(p[1] < epoch_us(valid_to), true)]) as stop
  from (
    select *, unnest(if(hidden is null, [epoch_us(valid_from)],
                        list_distinct([greatest(p[2], epoch_us(valid_from)) for p in hidden] || [epoch_us(valid_from)]))) as start
    from (select * exclude (closed, withheld), if(closed is null, withheld, list_concat(closed, withheld)) as hidden from $rows)
  )
  where hidden is null or (coalesce(start < epoch_us(valid_to), true) and $is_open_at_start)
)
where hidden is null or not $is_pruned
