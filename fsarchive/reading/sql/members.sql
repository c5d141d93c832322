-- For each content, its member in the container that is cheapest to read. Only numbers are aggregated, as they spill.
with holders as (
  select content as container_content, bool_and(format in ('zip', 'tar')) as is_seekable,
         row_number() over (order by content in (from $gone), not is_seekable, min(size), content) as turn
  from $holders group by content
), best as (
  select min((turn << 32) + p.rowid) as choice from $packed p join holders using (container_content) group by content
)
select content, size, is_sparse, route, not is_seekable or contains(route, '/') as is_streamed, container_content,
       true as is_first
from $packed p join holders using (container_content)
semi join best on p.rowid = choice % (1::bigint << 32)
-- A route's numbers tell where the bytes lie. A position would not: a hard link comes later than its bytes.
order by turn, try_cast(regexp_extract_all(route, '\d+') as bigint[])
