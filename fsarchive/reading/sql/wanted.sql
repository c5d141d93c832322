select content, size, source, parent, name, digest, sparse_digest is not null as is_sparse, md5, etag,
       epoch_us(mtime) as mtime, mtime_ns,
       if(list_contains($ignoring, source), null, epoch_us(ctime)) as ctime, ctime_ns,
       -- File systems that invent inode numbers also have coarse clocks.
       case when (ctime_ns > 0 or epoch_us(ctime) % 10000 > 0) and not list_contains($ignoring, source)
                 and not list_contains($inventing, source) then inode end as inode,
       -- A listing has no ctime to compare, but tells that the file was as listed at this time.
       if(list_contains($imported, source), epoch_us(checked_at), null) as listed_at,
       -- Samba and many FUSE file systems report the mtime as the ctime.
       coalesce(ctime <> mtime or not regexp_matches(coalesce(volume, ''), '^(fuse[.:]|//)'), false) as has_true_ctime,
       content_flag is not null as is_flagged, valid_to is not null as is_past$also
from $files where content is not null
