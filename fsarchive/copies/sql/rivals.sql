-- Files that share a size with one in the place, or whose size is not known.
with sized as materialized (
  from $files where kind = 'file' and coalesce(size >= $min_size, true)
)
from sized
where size in (select size from sized group by size having count(*) > 1 and bool_or($in_place))
   or exists (from sized where size is null)
