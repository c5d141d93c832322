-- For each container, what of it is proven to lie unpacked, and what is unknown.
-- Any folder has empty files and links, so those count only at their own paths in the best folder.
with wanted as materialized (
  select id, source, path, route, bytes, sha256 is null as is_sparse,
         if(bytes > 0, content, folder_host || ':' || prefix_of(folder) || relative || '//' || content) as key
  from $members left join $folders using (id)
), real as not materialized (
  select *, $fleeting as fleeting, if(kind = 'file' and size > 0, $content, host || ':' || path || '//' || $content) as key from $files
), identified as materialized (
  from $identified
), copies as (
  select key, arg_max({facts: facts, doubt: doubt, source: source}, (doubt is null, facts.medium = 'disk', seen_at)) as copy
  from identified where fleeting is null group by key
), unsure as materialized (
  -- A file that is mostly holes has a hash of another kind.
  select distinct source, size as bytes, unnest(if(digest is null or doubt is not null, [true, false], [sha256 is not null])) as is_sparse
  from real where kind = 'file' and fleeting is null and (size is null or size in (select bytes from wanted where bytes > 0))
), judged as materialized (
  select id, bytes, is_sparse, w.source, copy.source as copy_source,
         coalesce(copy is not null and m.doubt is null and copy.doubt is null and $independence is not null and not $is_stale, false) as is_proven,
         case when is_proven then null
              when m.doubt is not null then m.doubt
              when copy is not null then coalesce('a copy is in doubt: ' || copy.doubt, if($is_stale, $stale, $no_evidence))
              when bytes > 0 and ((bytes, is_sparse) in (select (bytes, is_sparse) from unsure) or exists (from unsure where bytes is null))
                then 'files of the right sizes have no hashes' end as doubt,
         m.doubt is not null as is_own_doubt
  from wanted w join (select source, path, route, doubt, facts from $packed) m using (source, path, route)
  left join copies using (key)
), to_scan as (
  select id, list(distinct source) as to_scan from (
    select id, if(is_own_doubt, source, copy_source) as source from judged where doubt is not null
    union all
    select id, u.source from (select distinct id, bytes, is_sparse from judged where doubt is not null) join unsure u using (bytes, is_sparse)
  ) where source is not null group by id
)
from (
  select id, sum(bytes) as all_bytes, coalesce(sum(bytes) filter (is_proven), 0) as proven_bytes, count(*) as files,
         count(*) filter (not is_proven) as lacking, count(doubt) as unknown, arg_max(doubt, (bytes, doubt)) as doubt
  from judged group by id
) left join to_scan using (id)
