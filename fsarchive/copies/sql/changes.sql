with differing as materialized (
  select parent, name, path_of(parent, name) as path, coalesce(new.kind, old.kind) as kind, coalesce(new.size, old.size) as size,
         case when old.kind is null then 'it is new since the scan'
              when new.kind is not null then 'it has changed since the scan' end as doubt
  from (from $recorded where kind <> 'dir' and $is_here) old
  full join (from $listing where kind <> 'dir' and $in_span) new using (parent, name)
  where old.kind is null or new.kind is null or $differ
), unseen as (
  -- A file that was not listed counts as gone only if the listing has no gap at or above its path.
  select path, min(if(gap.kind = 'unlisted', message, 'it is left out of scans')) as why
  from (
    select path, unnest(folders_at(path, depths)) as above
    from differing, (select list(distinct depth_of(path)) as depths from $gaps) where doubt is null
  )
  join (select path as above, kind, message from $gaps) gap using (above)
  group by path
)
select $host as host, $source as source, parent, name, path, kind, size, coalesce(doubt, why) as doubt
from differing left join unseen using (path)
