-- Each rule sorts the rows that it is given. So it gets only those that some rule finds alike; the rest are one file each.
with numbered_rows as materialized (
  select *, row_number() over (order by host, path) as row_id from $rows
), rule_keys as materialized (
  select row_id, unnest([$keys]) as key, unnest([$applying]) as applies from numbered_rows
), alike_rows as (
  select *, row_id as file from numbered_rows
  where row_id in (
    select row_id from rule_keys where key in (select key from rule_keys group by key having count(*) > 1 and bool_or(applies))
  )
), seen as (
  select row_id, file, max(checked_at) over (partition by file) as seen_at from $merged
)
select r.* exclude (row_id), coalesce(seen.file, row_id) as file, coalesce(seen.seen_at, r.checked_at) as seen_at
from numbered_rows r left join seen using (row_id)
