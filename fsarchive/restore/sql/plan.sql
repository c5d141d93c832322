with entries as (
  select *, case when path = $base then '' else path[length(prefix_of($base)) + 1:] end as relative from $entries
  where kind = 'dir' or path <> $base  -- in a bucket, a file may have the folder's path
), listed as (
  select path, relative, name, kind, size, coalesce(allocated < size, false) as has_holes, mode, uid, gid,
         epoch_us(atime)::hugeint * 1000 as atime, epoch_us(mtime)::hugeint * 1000 + coalesce(mtime_ns, 0) as mtime,
         acl, xattrs, link_target, digest, sparse_digest is not null as is_sparse, content_flag, pieces,
         $linked_file as file
  from entries left join $recipes using (digest)
)
from listed
union all by name
-- Folders between two sources have no entry.
select prefix_of($base) || relative as path, relative, name_of('/' || relative) as name, 'dir' as kind
from (
  select unnest(ancestors_of('/' || relative))[2:] as relative from entries
  where parent not in (select path from entries where kind = 'dir')
  except select relative from entries where kind = 'dir'
)
where relative <> ''
