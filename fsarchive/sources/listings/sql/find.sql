with counted as (
  select * replace (find_micros(mtime) as mtime, find_micros(atime) as atime, find_micros(ctime) as ctime),
         find_nanos(mtime) % 1000 as mtime_ns, find_nanos(ctime) % 1000 as ctime_ns
  from $rows
)
select line, path, coalesce(kind_named(kind), 'unknown') as kind, size::bigint as size, blocks::bigint * 512 as allocated,
       time_of(mtime) as mtime, mtime_ns::smallint as mtime_ns, time_of(atime) as atime,
       time_of(ctime) as ctime, ctime_ns::smallint as ctime_ns,
       uid::bigint as uid, gid::bigint as gid, octal(mode) as mode, inode::ubigint as inode, nlink::bigint as nlink
from counted
