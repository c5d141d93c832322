with rows as materialized (
  select *,
         -- An empty file or a link can be compared without a hash.
         case when kind = 'symlink' then 'link ' || link_target when size = 0 then 'empty'
              when sha256 = sha256('') then 'empty' else digest end as content,
         bool_or(side = 'a') over (partition by file) as in_a
  from $both
), a as materialized (
  from rows where side = 'a'
), b as materialized (
  -- A file inside A never counts as a copy, of itself or of another file in A.
  from rows where side = 'b' and not in_a and dependence is null
), keys as materialized (
  -- The keys by which each row can be matched. MD5 is used only if one side has no better hash.
  select side, place, host, path, relative, doubt, fleeting, facts, container, packed_in, unnest(case when side = 'a'
    then [content, 'm' || md5, case when content is null then 'M' || md5 end]
    else [content, 'M' || md5, case when content is null then 'm' || md5 end] end) as key
  from (from a union all from b)
), offers as (
  select *, {host: host, path: path, doubt: doubt, fleeting: fleeting, by_md5: key[1] in ('m', 'M'), facts: facts,
             container: container} as copy
  from keys where side = 'b'
), matches as (
  -- A copy that will not last counts only for a file that would not last either, and for the same reason.
  select path, min(nullif(copy.fleeting, fleeting)) as fleeting_copy,
         arg_min({copy: copy, here: here, evidence: evidence, is_stale: is_stale},
                 (copy.doubt is not null, evidence is null, is_stale, not here, copy.by_md5, copy.facts.is_member, place))
           filter (nullif(copy.fleeting, fleeting) is null) as best
  from (
    select *, $independence as evidence, $is_stale as is_stale from (
      select k.path, k.fleeting, k.facts as mine, true as here, place_of_copy as place, copy
      from keys k join (select key, relative, place as place_of_copy, copy from offers) using (key, relative)
      where k.side = 'a'
      union all
      select k.path, k.fleeting, k.facts, false, place_of_copy, copy
      from keys k join (
        select key, place as place_of_copy, arg_min(copy, (doubt is not null, facts.medium <> 'disk', path)) as copy
        from offers group by key, place, fleeting, facts.is_member
      ) using (key)
      where k.side = 'a'
    )
  )
  group by path
), hashes as materialized (
  -- Which hashes a file has, as bits. Two files with no bit in common cannot be compared.
  select side, path, size, case when doubt is null then sample_digest end as sample,
         case when doubt is not null then 0
              else (sha256 is not null)::int + 2 * (md5 is not null)::int + 4 * (sparse_digest is not null)::int end as bits
  from (from a union all from b) where kind = 'file' and size is distinct from 0
), undecided as (
  select path from hashes h
  semi join (select distinct size, bits, sample is null as unsampled from hashes where side = 'b') o
    on h.size = o.size and h.bits & o.bits = 0 and (h.sample is null or o.unsampled)
  where side = 'a'
  union
  select path from hashes h
  semi join (select distinct size, bits, sample from hashes where side = 'b') o
    on h.size = o.size and h.sample = o.sample and h.bits & o.bits = 0
  where side = 'a'
  union
  select path from hashes h
  semi join (select distinct bits, size is null as sizeless from hashes where side = 'b') o
    on h.bits & o.bits = 0 and (h.size is null or o.sizeless)
  where side = 'a'
), hidden_in_b as (
  select path from (
    select path, unnest(ancestors_of('/' || relative))[2:] as above from a
    where exists (from $b_unlisted)
  ) where above in (from $b_unlisted)
), twins as (
  -- What B has at the same path.
  select relative, bool_and(in_a or dependence is not null) as is_itself, min(dependence) filter (not in_a) as dependence,
         min(doubt) filter (not in_a) as doubt, bool_or(in_a and medium in ('listing', 'remote')) as may_be_itself
  from rows where side = 'b' group by relative
), judged as (
  select a.host, a.path, a.relative, a.size, best.copy as copy, best.here as here, best.evidence as evidence,
         is_itself, twin.relative is not null as has_twin, 'in B, ' || fleeting_copy as fleeting_copy,
         case when is_itself then coalesce('in B, ' || twin.dependence, $itself) end as itself,
         case when a.doubt is not null then 'in A, ' || a.doubt
              when best.copy.doubt is not null then 'in B, ' || best.copy.doubt
              when best is not null then case when best.evidence is null then $no_evidence when best.is_stale then $stale end
              when a.kind = 'symlink' and a.content is null then 'its target is not recorded'
              when twin.doubt is not null then 'in B, ' || twin.doubt
              when a.path in (from undecided) then 'hashes are missing'
              when may_be_itself or (is_itself and a.medium in ('listing', 'remote')) then itself
              when a.path in (from hidden_in_b) then 'its folder in B was not scanned, or could not be listed' end as doubt
  from a left join matches using (path) left join twins twin using (relative)
)
from (
  select host, path,
         case when doubt is not null then 'unknown' when here then 'same' when not here then 'elsewhere'
              when has_twin and not is_itself and fleeting_copy is null then 'different' else 'missing' end as status,
         size, copy.path as copy, copy.facts.checked_at as copy_checked_at,
         case when doubt is null and copy.by_md5 then 'md5' when doubt is null and not copy.by_md5 then 'content' end as match,
         coalesce(doubt, case when copy is null then coalesce(fleeting_copy, itself) end) as reason,
         relative, copy.host as copy_host, case when doubt is null then evidence end as evidence,
         copy.container as copy_container
  from judged
  union all by name
  select host, path, if(bool_and(list_contains($allowed, kind)), 'excluded', 'unknown') as status,
         'in A, ' || arg_min(message, (list_contains($allowed, kind), message)) as reason, relative
  from $a_gaps
  where path not in (select path from judged where doubt is not null) or kind = 'mistaken'
  group by host, path, relative
  union all by name
  select distinct host, path, 'extra' as status, size, relative
  from b anti join a using (relative)
  where packed_in is null
    and (host, path) not in (select (host, coalesce(packed_in, path)) from offers semi join (from keys where side = 'a') using (key))
)
order by relative, status, host, path
