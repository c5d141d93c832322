-- The folder that each container matches best, now or in the past. Files like its members suggest a few, and only
-- those are compared path by path. So the work stays linear however many files are alike.
with seen as materialized (
  select host, path, name, bytes, $content as content, $is_present as is_present
  from (select *, if(kind = 'file', size, 0) as bytes from $versions where kind in ('file', 'symlink'))
  where (digest in (select digest from $members) or name || '/' || bytes in (select name || '/' || bytes from $members))
    and $fleeting is null
), alike as (
  select key, count(*) as count, min_by({host: host, path: path, is_present: is_present}, (not is_present, host, path), $few) as files
  from (
    -- The last names of their paths tell apart the many files that have one name and content.
    select *, unnest([content, name || '/' || coalesce(content, bytes::varchar), regexp_extract(path, '(/[^/]*){2}$$') || content,
                      regexp_extract(path, '(/[^/]*){3}$$') || content]) as key
    from seen where bytes > 0
  )
  where key is not null group by key
), votes as (
  select id, file.host, member, max(weight) as weight, min(count) as count, bool_or(file.is_present) as is_present,
         -- The second is for a renamed folder among several at the top.
         coalesce(nullif(case when ends_with(file.path, '/' || relative) then left(file.path, -length(relative) - 1)
                              when contains(relative, '/') and ends_with(file.path, rest) then left(file.path, -length(rest))
                              else parent_of(file.path) end, ''), '/') as folder
  from (
    select *, unnest(files) as file, relative[instr(relative, '/'):] as rest
    from (
      select *, unnest([content, name || '/' || content, name || '/' || bytes, regexp_extract(path, '(/[^/]*){2}$$') || content,
                        regexp_extract(path, '(/[^/]*){3}$$') || content]) as key
      from $members where bytes > 0
    )
    join alike using (key)
  )
  group by id, file.host, member, folder
), suggested as (
  select id, host, folder, sum(weight * (1 + is_present::int)) as loosely from votes group by id, host, folder
  qualify row_number() over (partition by id order by sum(weight / count) desc, host, folder) <= $few
), beside as (
  -- Where tar and file managers unpack.
  select id, host, unnest([prefix_of(parent_of(path)), regexp_replace(path, '(\.tar)?\.[^./]*$$', '') || '/']) || top as prefix
  from $containers join (select distinct id, top from $members) using (id)
), candidates as materialized (
  select id, host, folder, max(loosely) as loosely, bool_or(is_beside) as is_beside
  from (select *, false as is_beside from suggested
        union all select id, host, if(prefix = '/', prefix, prefix[:-2]), 0, true from beside)
  group by id, host, folder
), expected as materialized (
  -- Else DuckDB may first join by size, which pairs all the files that are alike.
  select id, host, folder, prefix_of(folder) || relative as path, member, weight, bytes, content
  from $members join candidates using (id)
), matched as (
  select id, host, folder, m.member, max(m.weight) as weight, max(m.bytes) as bytes, bool_or(s.is_present) as is_present,
         bool_or(s.content is not null) as is_hashed
  from expected m join seen s using (host, path)
  where s.bytes = m.bytes and coalesce(s.content = m.content, true)
  group by id, host, folder, m.member
), scored as (
  select id, host, folder, sum(weight * (1 + is_present::int)) as exactly, sum(bytes) as bytes, count(*) as files,
         count(*) filter (is_present) as present, bool_and(is_hashed) as is_hashed
  from matched group by id, host, folder
), wanted as (
  -- Unpacking leaves none of the members that later ones replaced.
  select id, sum(bytes) as all_bytes, count(*) filter (not regexp_matches(name, '\.~\d+~$$')) as all_files from $members group by id
)
select id, host as folder_host, folder,
       case when files < all_files then 'partly' when is_hashed then 'yes' when not is_hashed then 'probably' end
       || case present when files then '' when 0 then ', since gone' else ', since changed' end as extracted
from candidates left join scored using (id, host, folder) join wanted using (id)
-- Empty files alone prove nothing.
where loosely > 0 or bytes > 0 or (files > 0 and all_bytes = 0)
qualify row_number() over (
  partition by id order by round(greatest(loosely, exactly), 9) desc, round(exactly, 9) desc nulls last, is_beside desc, host, folder
) = 1
