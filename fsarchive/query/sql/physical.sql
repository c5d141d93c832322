with hidden as (
  select source, path from $errors where kind in ('unlisted', 'unmounted', 'missing')
), unseen as (
  -- Folders at or beneath an error. `last_seen` says the same for the present, but not for a past scan.
  select distinct source, parent
  from (
    select *, unnest(list_append(ancestors_of(parent), parent)) as path
    from (select distinct source, parent from $entries semi join hidden using (source))
  )
  semi join hidden using (source, path)
)
select e.host, source, path, parent, name, kind, size, allocated, mtime, mtime_ns, ctime, ctime_ns, inode, nlink,
       url, volume, link_target, md5, sha256, sparse_digest, sample_digest, digest, checked_at,
       coalesce(volume, coalesce(nullif(s.machine, 'imported'), e.host) || ' ' || device, e.host) as disk,
       coalesce(sshfs.server, s.server) as server, coalesce(sshfs.path, path) as origin,
       sshfs.path is not null or coalesce(url like 'sftp://%', false) as is_remote,
       s.machine is not distinct from 'imported' as is_listed,
       case when unseen.parent is not null or hidden.path is not null or (last_seen is not null and valid_to is null)
              then 'the last scan did not see it'
            when content_flag in ('corrupt', 'outdated') then 'it failed verify'
            when content_flag in ('changing', 'unsettled') then 'it was still changing'
            when content_flag is not null then 'it was ' || content_flag
            -- As after a merge of an export that left them out.
            when s.is_disk and (inode is null or ctime is null) then 'its inode or ctime is not recorded' end as doubt
from (select *, $sshfs as sshfs from $entries) e
join $sources s on s.id = e.source
left join unseen using (source, parent)
left join (select distinct * from hidden) hidden using (source, path)
where kind <> 'dir'
