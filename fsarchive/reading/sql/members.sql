-- For each content, the member that is cheapest to reach. A container's come in the order in which their bytes lie,
-- which a route's numbers tell. A position would not: a hard link comes later than its bytes.
with holders as (
  select content as container_content, min(size) as packed_size, bool_and(format in ('zip', 'tar')) as is_seekable,
         content in (from $gone) as is_gone
  from $holders group by content
), chosen as (
  select content, min({
    'is_gone': is_gone, 'is_streamed': not is_seekable or contains(route, '/'), 'packed_size': packed_size,
    'container_content': container_content, 'route': route, 'size': size, 'is_sparse': is_sparse
  }) as best
  from $packed join holders using (container_content) group by content
)
select content, best.size, best.is_sparse, best.route, best.is_streamed, best.container_content, true as is_first
from chosen
order by best.container_content, try_cast(regexp_extract_all(best.route, '\d+') as bigint[])
