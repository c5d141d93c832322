create view recorded as
select *, coalesce(sha256, sparse_digest) as digest from $stored where $in_scope;

-- Only folders whose entries add up to another hash, or have something left to do, are compared row by row.
create table stirred as
select parent from (
  select parent, sum(hash($listed)) as hashes, false as unfinished from listing where $rescan group by parent
  union all
  select parent, -sum(hash($listed)), bool_or(last_seen is not null or (kind = 'file' and $lacking))
  from recorded old group by parent
)
group by parent
having sum(hashes) <> 0 or bool_or(unfinished);

create view listed_now as
from listing where not $rescan or parent in (from stirred);

create view recorded_then as
from recorded where parent in (from stirred);

create $relation candidates as
select * exclude (same) from (
  select old.name is not null and not $new_version as same, $observed, $carried,
         case when same then $flag end as content_flag
  from listed_now new left join recorded_then old on $same_entry
  where old.name is null or old.last_seen is not null or $differ or (old.kind = 'file' and $lacking)
)
