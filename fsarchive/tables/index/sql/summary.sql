with counted as materialized (
  select * exclude (no_size, no_blocks) from (
    select anchor, $counted, size is null as no_size, allocated is null as no_blocks,
           count(*) as count, sum(size) as size, sum(allocated) as allocated
    from $entries group by all
  )
)
select $part as part, * replace (($anchors)[anchor] as anchor)
from ($details)
union all by name
select $part as part, 'anchors' as detail, unnest($anchors) as anchor
union all by name
select $part as part, 'links' as detail, parent as anchor, name, $every, 1 as count, size, allocated, device, inode, nlink, mtime
from $entries where $may_be_link
