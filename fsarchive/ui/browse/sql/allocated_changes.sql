-- As in `size_delta`, a folder's own blocks do not count. The change is null if the blocks of either side are not known.
with old as (
  select host, path, kind, allocated from $before
  union all
  select host, path, kind, allocated from $late join $firsts using (source)
  where epoch_us(valid_from) <= first_scan and coalesce(epoch_us(valid_to) > first_scan, true)
)
select c.*, if(n.path is null, 0, n.allocated) - if(o.path is null, 0, o.allocated) as allocated_delta
from ($changes) c
left join (from $now where kind <> 'dir') n
  on n.host = c.host and n.path = if(c.kind <> 'dir' and c.change <> 'removed', c.path, null)
left join (from old where kind <> 'dir') o
  on o.host = c.host and o.path = if(c.kind <> 'dir' and c.change <> 'added' or c.change = 'modified', coalesce(c.old_path, c.path), null)
