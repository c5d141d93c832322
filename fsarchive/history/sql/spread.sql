-- The inodes that have several names, by the first and last folder of those.
select one, other, list(inode) as inodes from (
  select inode, min(prefix_of(parent)) as one, max(prefix_of(parent)) as other from $links group by inode having count(*) > 1
)
group by all
