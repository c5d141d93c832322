with judged as materialized (
  from $judged
), suspects as materialized (
  -- A folder above a root has no entry, and may hold anything else. So may one in which a path was forgotten.
  select host, path, total_size as size, complete
  from $directories d semi join (from $entries where kind = 'dir') using (host, path)
  anti join (from $doubts where kind = 'forgotten') f on (d.host = f.host and is_within(f.path, d.path))
  where total_size >= $min_size
  qualify count(*) over (partition by total_dirs, total_files, total_size) > 1
), inside as materialized (
  select e.host, folder, e.size, e.mtime, e.checked_at, j.file, j.unknown,
         concat_ws(chr(0), e.path[length(prefix_of(folder)) + 1:], e.kind, e.link_target,
                   case when e.kind = 'file' then e.size end) as shape,
         case when e.kind = 'symlink' then left(e.link_target, 0) when e.kind <> 'file' or e.size = 0 then '' else j.digest end as digest
  from (select *, unnest(ancestors_of(path)) as folder from $entries) e
  semi join suspects s on (s.host = e.host and s.path = e.folder)
  left join judged j on (j.host = e.host and j.path = e.path)
), signed as materialized (
  select host, folder as path, any_value(s.size) as size, max(mtime) as mtime, min(checked_at) as checked_at,
         sha256(string_agg(sha256(shape), '' order by shape)) as shape,
         case when bool_and(complete and digest is not null)
              then sha256(string_agg(sha256(shape) || digest, ',' order by shape)) end as sha256,
         bool_and(digest is not null or coalesce(unknown, false)) as may_have_twin
  from inside i join (select * rename (path as folder) from suspects) s using (host, folder)
  group by host, folder
), ranked as materialized (
  select *, row_number() over (partition by sha256 order by not ($preferred), host, string_split(path, '/')) as rank
  from signed where sha256 is not null
  qualify count(*) over (partition by sha256) > 1
), members as materialized (
  -- Only the topmost. So no folder to keep lies in one that may go.
  select * replace (row_number() over (partition by sha256 order by rank) as rank)
  from ranked r
  anti join (
    select host, path from (select host, path, unnest(ancestors_of(path)) as above from ranked) below
    semi join (from ranked where rank > 1) top on (top.host = below.host and top.path = below.above)
  ) using (host, path)
  qualify count(*) over (partition by sha256) > 1
), held as materialized (
  select sha256, host, path, file, i.size, bool_or(rank = 1) over (partition by sha256, file) as kept
  from members m join (select * rename (folder as path) from inside where file is not null) i using (host, path)
), gains as (
  select sha256, sum(size)::bigint as reclaimable
  from (select distinct sha256, file, size from held where not kept)
  group by sha256
  having sum(size) > 0
), unsure as materialized (
  from signed where may_have_twin
  qualify count(*) over (partition by shape) > 1 and sha256 is null
)
select * exclude (rank) from (
  select dense_rank() over (order by reclaimable desc, sha256) as "group", 'duplicate' as status, sha256, size,
         reclaimable, rank = 1 as keep, shared.path is null as redundant, host, path, mtime, null::timestamptz as ctime, checked_at, rank
  from members join gains using (sha256)
  left join (select distinct host, path from held where kept) shared using (host, path)
  union all
  select null, 'unknown', null, size, null, true, false, host, path, mtime, null::timestamptz as ctime, checked_at, -size
  from unsure u anti join unsure above on (above.host = u.host and above.path = parent_of(u.path))
)
order by "group", rank, host, path
