-- A folder between two sources has totals, but no entry. In a bucket, a folder hides a file of its name.
with listed as (
  select parent, name, coalesce(e.kind, 'dir') as kind, e.* exclude (parent, name, kind),
         coalesce(e.sha256, e.sparse_digest) as digest, d.complete, d.closed,
         d.dirs + d.files as children, d.total_dirs + d.total_files as descendants
  from $entries e full join $directories d using (parent, name)
)
select
  parent, name, kind, mode, size, allocated, nlink, uid, gid,
  -- `find`, `du` and `cp` go through a large folder by inode number, so the numbers follow the pages' order.
  coalesce(
    md5_number_lower($linked_file) >> 2,
    (md5_number_lower(parent) >> 2) + $first::ubigint + row_number() over (partition by parent order by name, kind = 'dir')::ubigint
  ),
  epoch_us(mtime), mtime_ns, epoch_us(ctime), ctime_ns, epoch_us(atime),
  link_target, acl, xattrs, digest, content_flag, coalesce(if(kind = 'dir', not closed, $may_read), true),
  coalesce(complete, true), children, descendants
from listed
order by parent, name, kind = 'dir'
