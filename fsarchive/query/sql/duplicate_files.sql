with judged as materialized (
  from $judged
), members as (
  select *, count(*) over (partition by digest, file) as names,
         row_number() over (partition by digest order by not ($preferred), size is null, nlink desc, mtime, length(path), host, path) as rank
  from judged where digest is not null
  qualify min(file) over (partition by digest) <> max(file) over (partition by digest)
), groups as (
  select digest, arg_min(file, rank) as kept, max(size) as bytes from members group by digest
), gains as (
  -- A file with names that are not in the group would keep its blocks.
  select digest, any_value(kept) as kept,
         coalesce(count(distinct file) filter (file <> kept and names >= coalesce(nlink, 1)) * max(bytes), 0) as reclaimable
  from members join groups using (digest)
  group by digest
)
select * exclude (rank) from (
  select dense_rank() over (order by reclaimable desc, digest) as "group", 'duplicate' as status, sha256, size,
         reclaimable, rank = 1 as keep, file <> kept as redundant, host, path, mtime, ctime, checked_at, rank
  from members join gains using (digest)
  union all
  select null, 'unknown', null, size, null, true, false, host, path, mtime, ctime, checked_at, -size from judged where unknown
)
order by "group", rank, host, path
