-- For each of these sizes that several physical files have: how many of them have each sample.
select size, sample_digest, count(*) as files,
       -- If a file has no sample and will get none, the only way to rule it out is to hash the other files of its size.
       bool_or(bool_or(sample_digest is null and (hashed or not here))) over (partition by size) as must_hash
from (
  select size, max(sample_digest) as sample_digest, bool_or(hashed) as hashed, bool_or(here) as here
  from (
    select $host as host, parent, name, device, inode, size, mtime, sample_digest,
           coalesce(sha256, sparse_digest) is not null as hashed, true as here
    from $candidates where kind = 'file'
    union all
    select *, false from $rivals
  )
  where $sizes
  group by host, device, coalesce(inode::varchar, path_of(parent, name)), size, mtime
)
group by size, sample_digest
qualify sum(count(*)) over (partition by size) > 1
