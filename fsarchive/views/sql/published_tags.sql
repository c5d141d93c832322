-- Each tagging holds until the earliest `since` of those made after it.
select host, path, key, value, make_timestamptz(nullif(since, $earliest)) as valid_from, make_timestamptz(until) as valid_to
from (
  select *, min(since) over (partition by host, path, key order by "at", coalesce(value, ''), since
                             rows between 1 following and unbounded following) as until
  from (
    select distinct host, path, key, value, "at",
           coalesce([p[2] for p in pruned if by_scan and p[1] < since and since < p[2]][1], since) as since
    from (select host, pruned, unnest(tags, max_depth := 2) from $sources)
  )
)
where value is not null and coalesce(since < until, true)
