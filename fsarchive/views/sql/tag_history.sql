with dated as (
  -- What a pruned scan found is known only from the next scan that was kept.
  select t.host, path, key, value, made_at,
         coalesce([make_timestamptz(p[2]) for p in arg_max(s.pruned, strlen(s.root))
                   if p[1] < epoch_us(since) and epoch_us(since) < p[2]][1], since) as valid_from
  from $taggings t left join $sources s on if(by_scan, t.host, null) = s.host and is_within(path, s.root)
  group by t.host, path, key, value, made_at, since
)
-- A key is spelt as it was first. Each tagging holds until the earliest start of those made after it.
select host, path, first_value(key) over (partition by lower(key) order by made_at, key) as key, value,
       nullif(valid_from, make_timestamptz($earliest)) as valid_from,
       min(valid_from) over (partition by host, path, lower(key) order by made_at, coalesce(value, ''), dated.valid_from
                             rows between 1 following and unbounded following) as valid_to
from dated
qualify value is not null and coalesce(dated.valid_from < valid_to, true)
