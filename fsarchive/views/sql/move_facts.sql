-- What can show that a version is a file or folder that was elsewhere before.
select host, source, parent, name, path_of(parent, name) as path, kind, valid_from, valid_to, checked_at, ended,
       coalesce(volume, device::varchar, '') as disk, volume, device, inode, not list_contains($unstable, source) as is_stable,
       if(is_stable, btime, null) as btime, ctime, ctime_ns,
       case when mtime is not null then hash(size, mtime, mtime_ns, link_target) end as size_and_time,
       case when inode is not null then hash(host, disk, inode, kind) end as inode_key,
       -- A copy keeps these, even on another disk. In a bucket it keeps the ETag, but not the time.
       case when kind <> 'dir' and size is not null and (etag is not null or mtime is not null)
            then hash(host, name, size, etag, if(etag is null, mtime, null)) end as copy_key,
       case when size > 0 and coalesce(sha256, sparse_digest) is not null
            then hash(host, coalesce(sha256, sparse_digest)) end as digest_key
from $versions
