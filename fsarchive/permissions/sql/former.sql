-- For each `parent` at or beneath a folder that has ended, periods from `since` to `until`: one up to that end, and
-- one for each set of permissions with which the ended folders kept someone out.
with folders as materialized (
  select source, parent, name, valid_from, valid_to, ended, inode, volume, mode, uid, gid, acl, $evidence from $folders
), ends as materialized (
  select source, parent, name, epoch_us(max(valid_to)) as ended_at from $ends group by all
), turns as (
  from (select *, epoch_us(valid_from) as since from folders join ends using (source, parent, name))
  where since < ended_at
  qualify hash(mode, uid, gid, acl, is_known, holder)
          is distinct from lag(hash(mode, uid, gid, acl, is_known, holder)) over (partition by source, parent, name order by since)
), periods as (
  select source, path_of(parent, name) as path, true as is_end, $earliest as since, ended_at as until from ends
  union all by name
  from (
    select source, path_of(parent, name) as path, false as is_end, since, mode, uid, gid, acl, is_known, holder,
           lead(since, 1, ended_at) over (partition by source, parent, name order by since) as until
    from turns
  )
  where not is_known or acl is not null or mode & 365 <> 365
)
select * exclude (path)
from (
  select *, unnest(list_append(ancestors_of(parent), parent)) as path
  from (select source, parent from $history where parent <> '' union select source, path_of(parent, name) from ends)
)
join periods using (source, path)
order by parent
