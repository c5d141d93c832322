-- Recorded files that are not candidates themselves, but have the same size as a candidate that is still to
-- be hashed.
with sizes as (
  select distinct size from $candidates where kind = 'file' and coalesce(sha256, sparse_digest) is null
)
select $host as host, parent, name, device, inode, size, mtime, sample_digest, digest is not null as hashed
from $recorded semi join sizes using (size)
anti join $candidates using (parent, name, kind) semi join $listing using (parent, name, kind)
where kind = 'file'
union all
select host, parent, name, device, inode, size, mtime, sample_digest, digest is not null
from $others semi join sizes using (size) where kind = 'file'
