select $columns from (
  select id, host, root, '' as visibility, 'public' as compartment, unnest(settings), origin as machine, list_sort(map_keys(mounts)) as mount_points,
         mounts[list_max([point for point in map_keys(mounts) if is_within(root, point)])] as volume,
         head as last_scan, make_timestamptz(scanned_at) as scanned_at, make_timestamptz(fully_scanned_at) as fully_scanned_at
  from $sources
)
order by host, root
