-- What a container is made of. A container inside it counts as the file that unpacking gives.
with own as materialized (
  select id, source, container, path, parent, name, kind, size, link_target, sha256, sparse_digest, digest, problem, route,
         if(kind = 'file', size, 0) as bytes, $content as content, path[length(container) + 2:] as member
  from $members join (select id, source, path as container from $containers) using (source, container)
  where kind <> 'dir' and not $has_no_contents and not contains(route, '/')
), tops as (
  -- The folder that all the members lie in may have been renamed, or left out when they were unpacked.
  select id, count(*) as files, sum(bytes)::hugeint as all_bytes,
         string_split(min(member), '/')[:-2] as low, string_split(max(member), '/')[:-2] as high
  from own group by id
), named as (
  select *, concat(array_to_string([part || '/' for part, n in low if low[:n] = high[:n]], '')) as top from tops
)
select own.*, top, member[length(top) + 1:] as relative,
       -- Neither one huge file nor many tiny ones decide alone which folder is best.
       (1 / files + coalesce(bytes / nullif(all_bytes, 0), 0)) / 2 as weight
from own join named using (id)
