-- What must be taken off the totals of each folder, at each moment, for the old entries that are withheld beneath it.
with by_parent as (
  select source, parent, case when kind = 'dir' then path_of(parent, name) end as own_path, valid_from, valid_to, closed, withheld,
         count(*) as count, sum(if(kind = 'dir', 0, size)) as size, sum(allocated) as allocated, bool_or(kind <> 'dir' and nlink > 1) as has_links
  from $rows group by all
), by_folder as (
  select source, folder, valid_from, valid_to, closed, withheld, own_path is not null as is_dir, folder = parent as is_child,
         folder = own_path as is_itself, sum(count) as count, sum(size) as size, sum(allocated) as allocated, bool_or(has_links) as has_links
  from (select *, unnest($folders || if(own_path is null, [], [own_path])) as folder from by_parent)
  group by all
)
select source, parent_of(folder) as parent, name_of(folder) as name, moment,
       coalesce(bool_or(is_itself), false) as is_withheld, coalesce(bool_or(has_links), false) as has_links,
       coalesce(sum(count) filter (is_dir and is_child), 0)::bigint as dirs,
       coalesce(sum(count) filter (not is_dir and is_child), 0)::bigint as files,
       coalesce(sum(count) filter (is_dir), 0)::bigint as total_dirs,
       coalesce(sum(count) filter (not is_dir), 0)::bigint as total_files,
       coalesce(sum(size), 0)::bigint as total_size, coalesce(sum(allocated), 0)::bigint as total_allocated
from by_folder join $moments using (source)
where $holding and $is_open and not $is_spared
group by all
