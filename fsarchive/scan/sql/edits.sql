-- `change` is what the scan counts: it is set in one row for each entry.
with differing as materialized (
  select new.*,
    case when old.name is null then 'added'
         when $new_version or new.sha256 <> old.sha256 or new.sparse_digest <> old.sparse_digest then 'changed'
         -- The content stays as it was, but reports about the past need the old values.
         when new.allocated <> old.allocated or new.storage_class <> old.storage_class or new.owner is distinct from old.owner and old.uid is not null
           or new.group_name is distinct from old.group_name and old.gid is not null then 'changed'
         else 'touched' end as change,
    case when change = 'touched' then old.valid_from else $time end as valid_from
  from $candidates new left join $recorded old on $same_entry
  where old.name is null or old.last_seen is not null or $differ
), absent as materialized (
  select *, path_of(parent, name) as path from $recorded old anti join $listed new on $same_entry
), above as materialized (
  select parent as folder, unnest(folders_at(parent, depths)) as path
  from (select distinct parent from absent), (select list(distinct depth_of(path)) as depths from $gaps)
), explaining as (
  select path, bool_and(list_contains($left_out, kind)) as left_out
  from $gaps semi join (select path from above union all select path from absent) using (path)
  where kind in ('unlisted', 'unmounted', 'vanished') or list_contains($left_out, kind)
  group by path
), covered as (
  select folder, bool_and(left_out) as left_out from above join explaining using (path) group by folder
), old_versions as (
  -- An entry that was recorded but not listed counts as deleted only if the listing has no gap at or above its path.
  select absent.* exclude (path),
         case coalesce(covered.left_out, explaining.left_out)
           when true then 'excluded' when false then 'unseen' else 'removed' end as change,
         nullif(change, 'unseen') as ended
  from absent left join covered on (parent = folder) left join explaining using (path)
  union all
  -- After `rm -r d; mkdir d` the new folder often has the old one's inode. Only its birth time tells them apart.
  select old.*, null, if(old.kind = 'dir' and not $ignore_inodes and new.btime > old.ctime, 'removed', 'changed')
  from $recorded old join (from differing where change = 'changed') new on $same_entry
)
from differing
union all by name
select * exclude (digest) replace (coalesce(last_seen, $last_covered) as last_seen), if(ended is null, null, $time) as valid_to
from old_versions where ended is not null or last_seen is null
