from $files anti join $reread using (path)
union all by name
select old.* replace (new.md5 as md5, new.sha256 as sha256, new.sparse_digest as sparse_digest,
                      coalesce(new.sha256, new.sparse_digest) as digest, null as sample_digest, new.doubt as doubt)
from $files old join $reread new using (path)
