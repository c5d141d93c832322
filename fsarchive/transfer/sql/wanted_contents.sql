select digest, any_value(o.size) as size, bool_or(sparse_digest is not null) as is_sparse
from (from $theirs where start = 0) o
join (select distinct digest, sparse_digest from $versions) using (digest)
anti join $mine using (digest)
group by digest
