-- The deepest folder that holds two folders, each given with its closing slash.
create or replace macro common_folder(a, b) as
  folder_at(a, coalesce(
    list_position(list_transform(list_zip(string_split(a, '/')[:-2], string_split(b, '/')[:-2]),
                                 lambda pair: pair[1] is distinct from pair[2]), true) - 2,
    depth_of(a || 'x') - 1));

-- In steps of one sort, join or grouping each, which DuckDB can spill to disk however many folders there are.
create or replace view counted as
select parent, name, kind, size, allocated, device, inode, nlink, mtime, last_seen from $entries;

create or replace table links as
select prefix_of(parent) as prefix, device, inode, size, mtime, allocated
from counted e
-- Size and mtime tell a reused inode in rows that an older scan left. An imported listing may have an inode
-- without a device, a time or a count of names.
semi join (from counted where coalesce(nlink, 2) > 1 and inode is not null and kind <> 'dir') l
  on e.inode = l.inode and e.size = l.size and e.device is not distinct from l.device and e.mtime is not distinct from l.mtime
where kind <> 'dir';

create or replace table amounts as
select parent as path, count(*) filter (kind = 'dir') as dirs, count(*) filter (kind <> 'dir') as files,
       sum(size) filter (kind <> 'dir') as size, count(size) filter (kind <> 'dir') as measured,
       sum(allocated) filter (kind <> 'dir') as allocated, 0 as errors
from counted group by parent;

-- Each further name of a file is taken off again, in the deepest folder that also holds the name before it.
insert into amounts by name
select common_folder(prefix, previous) as path, -allocated as allocated
from (select *, lag(prefix) over (partition by device, inode, size, mtime order by prefix) as previous from links)
where previous is not null;

insert into amounts by name
select path, 1 as errors from $errors
union all by name
select path_of(parent, name) as path, allocated, (last_seen is not null)::integer as errors from counted where kind = 'dir';

-- In the order of `prefix_of`, a folder's subtree is one run of rows. So a running sum, read where the
-- run starts and where it ends, gives every total in one sort, however deep the tree.
create or replace table events as
select * exclude (position) from (
  select prefix_of(path) as position, 0 as sign, (allocated is not null)::integer as sized, * exclude (path),
         case when dirs is not null then path end as path
  from amounts
  union all by name
  select unnest([prefix_of(path), rtrim(path, '/') || '0']) as position, unnest([-1, 1]) as sign, path
  from (select path_of(parent, name) as path from counted where kind = 'dir')
)
order by position, sign = 0;

create or replace table amounts as
select path, sign, case when sign = 0 then dirs end as own_dirs, case when sign = 0 then files end as own_files,
       sign * coalesce(sum(columns(* exclude (path, sign))) over (rows unbounded preceding), 0)
from events
qualify path is not null;

create or replace table totals as
select parent_of(path) as parent, name_of(path) as name,
       coalesce(sum(own_dirs), 0)::bigint as dirs, coalesce(sum(own_files), 0)::bigint as files,
       sum(a.dirs)::bigint as total_dirs, sum(a.files)::bigint as total_files,
       case when sum(measured) > 0 or sum(a.files) = 0 then least(sum(size), 9223372036854775807)::bigint end as total_size,
       case when sum(sized) > 0 then sum(allocated)::bigint end as total_allocated,
       sum(errors)::bigint as total_errors
from amounts a
group by path
having max(sign) = 1;

drop table links;
drop table events;
drop table amounts
