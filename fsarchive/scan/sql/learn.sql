update $candidates c
set md5 = known.md5, sha256 = known.sha256, sparse_digest = known.sparse_digest,
    sample_digest = coalesce(known.sample_digest, c.sample_digest)
from (
  select $r_identity as file, max(md5) as md5, max(sha256) as sha256, max(sparse_digest) as sparse_digest,
         max(sample_digest) as sample_digest
  from $known r
  where coalesce(sha256, sparse_digest, sample_digest) is not null
  group by file
  having count(distinct coalesce(sha256, sparse_digest)) <= 1
) known
where $c_identity = known.file and c.kind = 'file' and c.content_flag is null
  and (coalesce(c.sha256, c.sparse_digest) is null
       or (c.md5 is null and known.md5 is not null and c.sha256 = known.sha256))
