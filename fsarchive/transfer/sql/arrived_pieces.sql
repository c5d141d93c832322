-- A chunk that is a whole content keeps that content's chunk size.
select a.* replace (coalesce(whole.chunk_size, a.chunk_size) as chunk_size)
from $arrived a
left join (select digest, chunk_size from $pieces where start = 0) whole using (digest)
