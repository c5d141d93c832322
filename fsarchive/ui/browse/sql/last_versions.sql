-- The last version of each kind of entry at each path. One that gave way to another kind counts as removed.
-- An entry of unknown kind may be the same one as before or after it.
select * replace (
  if(ended = 'changed' and kind <> 'unknown'
     and valid_to <= max(valid_from) filter (kind <> 'unknown') over (partition by host, path), 'removed', ended) as ended)
from ($versions)
qualify row_number() over (partition by host, path, kind order by valid_to desc nulls first) = 1
