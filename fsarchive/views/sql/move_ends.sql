-- `gone` has the versions with which something left its path after some time, and `come` those with which it came.
ended as materialized (
  from $history where valid_to > $since
), begun as not materialized (
  from $versions where valid_from > $since
), stayed as materialized (
  select o.source, o.parent, o.name, o.valid_to, n.valid_from
  from (from ended where ended <> 'removed') o
  asof join (from begun semi join ended using (source, parent, name)) n
    on o.source = n.source and o.parent = n.parent and o.name = n.name and o.kind = n.kind and o.valid_to <= n.valid_from
  where not o.is_stable or coalesce(o.inode = n.inode, true) and coalesce(o.btime = n.btime, true)
     -- FAT and some FUSE mounts number their inodes afresh.
     or o.btime = n.btime and o.ctime = n.ctime and o.size_and_time = n.size_and_time
), gone as not materialized (
  from (from ended where ended is distinct from 'excluded') anti join stayed using (source, parent, name, valid_to)
), come as not materialized (
  from begun anti join stayed using (source, parent, name, valid_from) $also_come
)
