with judged as materialized (
  from $judged
), suspects as materialized (
  -- A folder above a root has no entry, and may hold anything else.
  select host, path, total_size as size, complete
  from $directories d semi join (from $entries where kind = 'dir') using (host, path)
  where total_size >= $min_size
  qualify count(*) over (partition by total_dirs, total_files, total_size) > 1
), numbered as materialized (
  -- Numbers stand for paths from here on, as an entry is paired with each folder above it.
  select * exclude (key), count(*) filter (role = 'entry') over earlier as number, count(*) filter (role = 'gap') over earlier as gaps
  from (
    select 'entry' as role, tree_key(host, path) as key, host, path, parent, name, kind, size, link_target, mtime, checked_at from $entries
    union all by name select 'gap' as role, tree_key(host, path) as key from $gaps
    union all by name select 'end' as role, tree_key(host, path) || chr(1) as key, host, path from suspects
  )
  window earlier as (order by key, role, kind = 'dir' rows unbounded preceding)
), spans as materialized (
  select s.*, top.number as first, ending.number as last, ending.gaps > top.gaps as has_gaps, depth_of(path) as depth
  from suspects s join (from numbered where kind = 'dir') top using (host, path) join (from numbered where role = 'end') ending using (host, path)
), items as materialized (
  select number, depth_of(path) as depth, e.size, e.mtime, e.checked_at, j.file, j.facts, j.unknown, j.shared, $in_package as in_package,
         -- A folder between two sources has no entry, so the path has to name it.
         sha256(concat_ws(chr(0), if((host, e.parent) in (select (host, path) from numbered where kind = 'dir'), e.name, path),
                          e.kind, e.link_target, case when e.kind = 'file' then e.size end)) as shape,
         case when e.kind = 'symlink' then left(e.link_target, 0) when e.is_bare then '' else j.digest end as digest
  from (select *, kind = 'dir' or (kind = 'file' and size = 0) or $has_no_contents as is_bare from numbered where role = 'entry') e
  left join (select * exclude (host, path), host as its_host, path as its_path from judged) j
    on (its_host = e.host and its_path = e.path and e.kind <> 'dir')
), signed as materialized (
  from spans join (
    select first, max(mtime) as mtime, min(checked_at) as checked_at,
           sha256(string_agg((i.depth - s.depth) || ' ' || shape, '' order by number)) as shape,
           case when bool_and(complete and digest is not null)
                then sha256(string_agg((i.depth - s.depth) || ' ' || shape || digest, ',' order by number)) end as sha256,
           bool_and(digest is not null or coalesce(unknown, false)) as may_have_twin, bool_or(in_package) as holds_package
    from (select first, depth, complete, unnest(range(first + 1, last + 1)) as number from spans) s join items i using (number)
    group by first
  ) using (first)
), linked as (
  select distinct target as path from $links where not is_within(link, target)
), ranked as materialized (
  select *, $preferred as is_preferred, $in_place as in_place, $in_trash as in_trash, $in_memory as in_memory,
         path in (from linked) as is_linked,
         row_number() over (partition by sha256 order by in_trash, in_memory, not is_preferred, $in_package, host, string_split(path, '/')) as rank
  from signed where sha256 is not null
  qualify count(*) over (partition by sha256) > 1
), members as materialized (
  -- Report only the topmost folders, so that a folder to keep never lies in one that may be deleted.
  select * replace (row_number() over (partition by sha256 order by rank) as rank)
  from (
    from ranked
    qualify first > coalesce(max(last) filter (rank > 1) over (order by first rows between unbounded preceding and 1 preceding), 0)
  )
  qualify count(*) over (partition by sha256) > 1 and bool_or(in_place) over (partition by sha256)
), member_files as materialized (
  select sha256, host, path, rank, number - first as position, file, facts, i.size, shared,
         bool_or(rank = 1) over (partition by sha256, file) as is_kept,
         bool_or(is_preferred) over (partition by sha256, file) as has_preferred_name
  from (select *, unnest(range(first + 1, last + 1)) as number from members) join (from items where file is not null) i using (number)
), told_apart as (
  select own.host, own.path, bool_or(own.is_kept) as shares_files, bool_or(own.has_preferred_name) as has_preferred_name,
         bool_or(own.facts.in_zip) as is_member,
         bool_or($is_stale) as is_stale, case when count($independence) = count(*) then min($independence) end as evidence
  from member_files own join (from member_files where rank = 1) kept using (sha256, position)
  group by all
), partly_seen as (
  select host, path from members where has_gaps
  union
  select m.host, m.path from members m
  join (from $gaps where kind = 'maybe-excluded') g on m.host = g.host and is_within(m.path, g.path)
), reasoned as materialized (
  select m.*, kept.host as copy_host, kept.path as copy, evidence,
         case when kept.in_trash then $all_in_trash when m.rank = 1 then null
              when is_member then $is_member
              when shares_files then $same_file when has_preferred_name or m.is_preferred then $is_preferred
              when m.holds_package then $is_in_package when m.is_linked then $is_linked
              when evidence is null then $no_evidence when is_stale then $stale
              when (m.host, m.path) in (select (host, path) from partly_seen) then $partly_seen end as reason
  from members m join (from members where rank = 1) kept using (sha256)
  left join told_apart t on (t.host = m.host and t.path = m.path)
), gains as (
  select sha256, coalesce(sum(greatest(0, size - shared)) filter (may_go), 0)::bigint as reclaimable
  from (
    select h.sha256, file, any_value(h.size) as size, max(shared) as shared, bool_and(reason is null) as may_go
    from member_files h join reasoned using (host, path) where not is_kept group by all
  )
  group by sha256
  having sum(size) > 0
), unsure as materialized (
  from signed where may_have_twin
  qualify count(*) over (partition by shape) > 1 and sha256 is null
)
select * exclude (rank) from (
  select dense_rank() over (order by reclaimable desc, sha256) as "group", 'duplicate' as status, sha256, size,
         reclaimable, rank = 1 and reason is null as keep, rank > 1 and coalesce($past, reason) is null as redundant,
         host, path, mtime, null::timestamptz as ctime, checked_at, coalesce($past, reason) as reason, evidence, copy_host, copy, rank
  from reasoned join gains using (sha256)
  union all by name
  select 'unknown' as status, size, true as keep, false as redundant, host, path, mtime, checked_at, $past as reason, -size as rank
  from unsure u anti join unsure above on (above.host = u.host and above.path = parent_of(u.path))
)
order by "group", rank, host, path
