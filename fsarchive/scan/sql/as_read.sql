-- A file's row now describes it as it was while read. A sample taken earlier still holds if it is the same file.
select r.* replace (
  if(c.atime is null, null, r.atime) as atime,  -- only the listing knows that it is not kept
  if(r.inode = c.inode, c.btime, null) as btime,  -- only the listing asks for it
  coalesce(r.sample_digest, case when c.sample_digest is null then null when $r_identity = $c_identity then c.sample_digest end)
  as sample_digest)
from $reads r join $candidates c on (r.parent = c.parent and r.name = c.name and c.kind = 'file')
where not coalesce(r.etag = c.etag and r.size = c.size, false)
union all by name
-- An object with the ETag that was listed keeps the listing's attributes, which say more.
select c.* replace (
  r.md5 as md5, r.sha256 as sha256, r.sparse_digest as sparse_digest, r.content_flag as content_flag,
  coalesce(r.sample_digest, c.sample_digest) as sample_digest)
from $reads r
join (from $candidates where etag is not null) c
  on (r.parent = c.parent and r.name = c.name and c.kind = 'file' and r.etag = c.etag and r.size = c.size)
