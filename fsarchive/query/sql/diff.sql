-- Rows are matched by `slot`, which is the path. A bucket's files get a mark, since a folder there may have
-- the same path.
with points as (
  from $points
), dated as not materialized (
  select v.host, source, path, case when url is not null and kind <> 'dir' then path || chr(0) else path end as slot,
         parent, name, kind, size, allocated, mtime, mtime_ns, ctime, ctime_ns, mode, uid, gid,
         coalesce(owner, uid::varchar) as owner, coalesce(group_name, gid::varchar) as group_name,
         acl, xattrs, nlink, link_target, etag, coalesce(volume, device::varchar) as volume, inode, digest, ended,
         storage_class, $age as age,
         case when kind = 'dir' then 0 else coalesce(size, 0) end as bytes, valid_from,
         valid_from <= since and coalesce(valid_to > since, true) as was,
         valid_from <= until and coalesce(valid_to > until, true) as is_now,
         valid_to <= until as has_ended
  from (select *, day_of(checked_at) as checked_day, day_of(used) as used_day from $versions) v
  join (select * rename (source as compared) from points) on compared = $compared
), old as materialized (
  from dated where was and not is_now
), new as materialized (
  from dated where is_now and not was
), gone as materialized (
  -- Its last version in the period says whether it was deleted or only left out.
  select old.* replace (last.ended as ended)
  from old anti join new using (host, slot)
  join (select host, slot, arg_max(ended, valid_from) as ended from dated where has_ended group by all) last using (host, slot)
), came as materialized (
  from new anti join old using (host, slot)
), same_inode as materialized (
  -- A rename keeps size and mtime; a new file on a reused inode has a time of its own.
  select host, o.slot as old_slot, n.slot, o.parent as old_parent, n.parent
  from (select *, row_number() over (partition by host, volume, inode order by name, path) as turn
        from gone where ended = 'removed') o
  join (select *, row_number() over (partition by host, volume, inode order by name, path) as turn from came) n
  using (host, volume, inode, kind, size, mtime, mtime_ns, turn)
  where coalesce(o.digest = n.digest, true) and o.link_target is not distinct from n.link_target
), by_inode as materialized (
  select host, old_slot, slot from same_inode
  union
  -- A folder's mtime changes when its entries do. So for a folder, the proof of a move is a child that moved
  -- with it.
  select o.host, o.slot, n.slot
  from gone o join came n using (host, volume, inode, kind)
  semi join same_inode child on (child.host = o.host and child.old_parent = o.path and child.parent = n.path)
), moves as materialized (
  from by_inode
  union all
  select host, o.slot, n.slot
  from (select *, row_number() over (partition by host, digest order by name, path) as turn
        from gone g anti join by_inode m on (g.host = m.host and g.slot = m.old_slot) where ended = 'removed') o
  join (select *, row_number() over (partition by host, digest order by name, path) as turn
        from came anti join by_inode using (host, slot)) n
  using (host, digest, turn)
  where n.size > 0
), pairs as (
  select o, n, 'moved' as change
  from moves m join gone o on (o.host = m.host and o.slot = m.old_slot) join came n on (n.host = m.host and n.slot = m.slot)
  union all
  select null, n, 'added' from came n anti join moves using (host, slot)
  union all
  select o, null, case when ended = 'excluded' then 'unknown' else 'removed' end
  from gone o anti join moves m on (o.host = m.host and o.slot = m.old_slot)
  union all
  select o, n,
    case when o.kind <> n.kind then 'modified'
         when n.kind = 'dir' then case when attributes_differ then 'metadata' end
         -- It was left out for a time, and came back as it was.
         when o.ended = 'excluded' and not attributes_differ and (o.ctime, o.ctime_ns, o.size, o.mtime, o.inode)
              = (n.ctime, n.ctime_ns, n.size, n.mtime, n.inode) and o.ctime is not null and coalesce(o.digest = n.digest, true) then null
         when o.digest = n.digest then 'metadata'
         when o.digest <> n.digest or (o.size, o.mtime, o.mtime_ns, o.inode, o.link_target, o.etag)
              is distinct from (n.size, n.mtime, n.mtime_ns, n.inode, n.link_target, n.etag) then 'modified'
         -- With only ctime to go by, an edit that put the mtime back cannot be ruled out.
         when attributes_differ or o.nlink <> n.nlink or n.kind <> 'file' then 'metadata'
         when o.allocated <> n.allocated and (o.ctime, o.ctime_ns) = (n.ctime, n.ctime_ns) then 'metadata'
         else 'modified' end
  from old o join new n using (host, slot),
       (select (o.mode, o.uid, o.gid, o.owner, o.group_name) is distinct from (n.mode, n.uid, n.gid, n.owner, n.group_name)
               or coalesce(o.xattrs <> n.xattrs, false) or coalesce(o.acl <> n.acl, false) as attributes_differ)
), known as materialized (
  select coalesce(n.host, o.host) as host, coalesce(n.path, o.path) as path, coalesce(n.slot, o.slot) as slot, change,
         case when change = 'moved' then o.path end as old_path,
         coalesce(n.bytes, 0) - coalesce(o.bytes, 0) as size_delta, coalesce(n.kind, o.kind) as kind,
         n.size as size, o.size as old_size, coalesce(n.owner, o.owner) as owner, coalesce(n.mtime, o.mtime) as mtime,
         coalesce(n.group_name, o.group_name) as group_name, o.owner as old_owner, o.group_name as old_group_name,
         coalesce(n.storage_class, o.storage_class) as storage_class, o.storage_class as old_storage_class,
         coalesce(n.age, o.age) as age, o.age as old_age, n.bytes as bytes, o.bytes as old_bytes
  from pairs where change is not null
), unlisted as materialized (
  select source, path from ($open_errors) where kind in ('unlisted', 'unmounted')
)
select * exclude (slot) from known
union all by name
select host, path, 'unknown' as change, 0 as size_delta, kind, size, size as old_size, owner, mtime
from (
  select *, unnest(list_append(ancestors_of(path), path)) as above
  from dated semi join unlisted using (source) where is_now
) d
semi join unlisted u on (d.source = u.source and d.above = u.path)
anti join known using (host, slot)
group by all
