with judged as materialized (
  from $judged
), members as materialized (
  select *, $preferred as is_preferred, $in_trash as in_trash, $in_memory as in_memory, $in_package as in_package,
         row_number() over (
           partition by digest
           order by in_trash, in_memory, not is_preferred, in_package, medium = 'listing' or in_zip, not is_linked,
                    nlink desc, mtime, length(path), host, path
         ) as rank
  from (select *, path in (select target from $links) as is_linked from judged where digest is not null)
  qualify min(file) over (partition by digest) <> max(file) over (partition by digest)
      and bool_or($in_place) over (partition by digest)
), reasoned as materialized (
  -- If one name of a file is protected, all are, since a bind mount shows one entry under two names.
  select own.*, kept.host as copy_host, kept.path as copy, $independence as evidence,
         case when kept.in_trash then $all_in_trash when own.rank = 1 then null
              when own.in_zip then $is_member when own.file = kept.file then $same_file
              when bool_or(own.is_preferred) over names then $is_preferred
              when bool_or(own.in_package) over names then $is_in_package
              when bool_or(own.is_linked) over names then $is_linked
              when evidence is null then $no_evidence
              when $is_stale then $stale end as reason
  from members own join (from members where rank = 1) kept using (digest)
  window names as (partition by own.digest, own.file)
), gains as (
  -- Deleting frees nothing if the file has other hard links outside the group.
  select digest, if(count(bytes) = 0, null, coalesce(sum(greatest(0, bytes - shared)) filter (may_go), 0))::bigint as reclaimable
  from (
    select digest, max(max(size)) over (partition by digest) as bytes, max(shared) as shared,
           bool_and(rank > 1 and reason is null) and count(*) >= coalesce(max(nlink), 1) as may_go
    from reasoned group by digest, file
  )
  group by digest
)
select * exclude (rank) from (
  select dense_rank() over (order by reclaimable desc, digest) as "group", 'duplicate' as status, sha256, size,
         reclaimable, rank = 1 and reason is null as keep, rank > 1 and coalesce($past, reason) is null as redundant,
         host, path, mtime, ctime, checked_at, coalesce($past, reason) as reason, evidence, copy_host, copy, rank
  from reasoned join gains using (digest)
  union all by name
  select 'unknown' as status, size, true as keep, false as redundant, host, path, mtime, ctime, checked_at,
         $past as reason, -size as rank
  from judged where unknown
)
order by "group", rank, host, path
