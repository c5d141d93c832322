with judged as materialized (
  from $judged
), members as materialized (
  select *, row_number() over (
           partition by digest
           order by in_trash, in_memory, not is_preferred, in_package, medium = 'listing' or in_zip, not is_linked,
                    nlink desc, mtime, length(path), host, path
         ) as rank
  from (
    select *, $preferred as is_preferred, $in_trash as in_trash, $in_memory as in_memory, $in_package as in_package,
           path in (select target from $links) as is_linked
    from judged
    where digest in (select digest from judged group by digest having min(file) <> max(file) and bool_or($in_place))
  )
), protected as (
  -- If one name of a file is protected, all are, since a bind mount shows one entry under two names.
  select digest, file, case when bool_or(is_preferred) then $is_preferred when bool_or(in_package) then $is_in_package
                            when bool_or(is_linked) then $is_linked end as protection
  from members group by digest, file
), paired as (
  select own.*, kept.host as copy_host, kept.path as copy, kept.in_trash as all_in_trash, own.file = kept.file as is_kept_file,
         $independence as evidence, $is_stale as is_stale
  from members own join (from members where rank = 1) kept using (digest)
), reasoned as materialized (
  select *, case when all_in_trash then $all_in_trash when rank = 1 then null
                 when in_zip then $is_member when is_kept_file then $same_file
                 when protection is not null then protection
                 when evidence is null then $no_evidence
                 when is_stale then $stale end as reason
  from paired join protected using (digest, file)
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
