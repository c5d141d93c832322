-- When each of them was last seen before. For a source's root, also which source that is.
with $ends
select if(valid_to is null, source, null), if(valid_to is null, path, null), if(valid_to is null, inode, null), epoch_us(min(checked_at))
from (
  from $older o semi join ($strays) n
    on o.inode_key = n.inode_key and coalesce(o.btime = n.btime, o.kind = 'dir' and o.valid_to is null or o.size_and_time = n.size_and_time)
  qualify checked_at = max(checked_at) over (partition by inode_key)
)
group by all
