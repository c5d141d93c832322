with rows as materialized (
  select *,
         -- An empty file and a link need no hash to be known.
         case when kind = 'symlink' then 'link ' || link_target when size = 0 then 'empty'
              when sha256 = sha256('') then 'empty' else digest end as content,
         bool_or(side = 'a') over (partition by file) as in_a
  from $both
), a as materialized (
  from rows where side = 'a'
), b as materialized (
  -- A file of A is no copy, neither of itself nor of its twin in A.
  from rows where side = 'b' and not in_a
), keys as materialized (
  -- What each row can be found by. MD5 counts only where one side has nothing better.
  select side, path, relative, checked_at, doubt, kind, unnest(case when side = 'a'
    then [content, 'm' || md5, case when content is null then 'M' || md5 end]
    else [content, 'M' || md5, case when content is null then 'm' || md5 end] end) as key
  from (from a union all from b)
), matches as (
  select path, arg_min(copy, (copy.doubt is not null, not here, copy.by_md5)) as copy
  from (
    select k.path, true as here,
           {path: c.path, checked_at: c.checked_at, doubt: c.doubt, here: true, by_md5: k.key[1] in ('m', 'M')} as copy
    from keys k join keys c using (key, relative) where k.side = 'a' and c.side = 'b'
    union all
    select k.path, false, copy
    from keys k join (
      select key, arg_min({path: path, checked_at: checked_at, doubt: doubt, here: false, by_md5: key[1] in ('m', 'M')},
                          (doubt is not null, path)) as copy
      from keys where side = 'b' group by key
    ) using (key)
    where k.side = 'a'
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
    select path, unnest(ancestors_of(prefix_of($b_root) || relative)) as above from a
    where exists (from $b_errors where kind in ('unlisted', 'unmounted', 'missing'))
  ) where above in (select path from $b_errors where kind in ('unlisted', 'unmounted', 'missing'))
), judged as (
  select a.host, a.path, a.relative, a.size, m.copy, twin.in_a as is_itself, twin.path is not null as has_twin,
         case when a.doubt is not null then 'in A, ' || a.doubt
              when m.copy.path is not null then 'in B, ' || m.copy.doubt
              when a.kind = 'symlink' and a.content is null then 'its target is not recorded'
              when a.path in (from undecided) then 'hashes are missing'
              when not twin.in_a and twin.doubt is not null then 'in B, ' || twin.doubt
              when a.path in (from hidden_in_b) then 'its folder in B could not be listed' end as doubt
  from a left join matches m using (path)
  left join (from rows where side = 'b') twin on twin.relative = a.relative
)
from (
  select host, path,
         case when doubt is not null then 'unknown' when copy.here then 'same' when not copy.here then 'elsewhere'
              when has_twin and not is_itself then 'different' else 'missing' end as status,
         size, copy.path as copy, copy.checked_at as copy_checked_at,
         case when doubt is null and copy.by_md5 then 'md5' when doubt is null and not copy.by_md5 then 'content' end as match,
         coalesce(doubt, case when copy is null and is_itself then 'what B has here may be this very file, not a copy' end) as reason,
         relative
  from judged
  union all by name
  select host, path, 'unknown' as status, 'in A, ' || message as reason,
         case when is_within(path, $a_root) then path[length(prefix_of($a_root)) + 1:] end as relative
  from $a_errors anti join a using (path)
  union all by name
  select host, path, 'extra' as status, size, relative
  from b anti join a using (relative)
  where path not in (select c.path from keys c semi join (from keys where side = 'a') using (key) where c.side = 'b')
)
order by relative, status
