with mounts as (
  select host, mount_point as path
  from (select host, mount_point, arg_max(keeps_atime, scanned_at) as keeps from $volumes group by all)
  qualify not keeps and (mount_point = max(mount_point) filter (is_within($path, mount_point)) over (partition by host)
                         or is_within(mount_point, $path))
), sources as (
  select host, path_of(parent, name) from $roots
  where newest_mtime is not null and newest_atime is null and total_size is distinct from 0
)
select host || ':' || path from (from mounts union from sources union from $folders) order by host, path limit 4
