-- When the strays were last seen elsewhere; and those that other sources still have.
with found as materialized (
  from $older o semi join ($strays) n
    on o.inode_key = n.inode_key and coalesce(o.btime = n.btime, o.valid_to is null or o.size_and_time = n.size_and_time)
  qualify checked_at = max(checked_at) over (partition by inode_key)
)
select epoch_us(min(checked_at) filter (valid_to is not null)), list((path, inode, device)) filter (valid_to is null) from found
