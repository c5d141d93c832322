with hidden as (
  select source, path from $errors where kind in ('unlisted', 'unmounted', 'missing')
), unseen as (
  -- Folders at or beneath an error. `last_seen` says the same for the present, but not for a past scan.
  select distinct source, parent
  from (
    select *, unnest(folders_at(parent, depths)) as path
    from (select distinct source, parent from $entries semi join hidden using (source)),
         (select list(distinct depth_of(path)) as depths from hidden)
  )
  semi join hidden using (source, path)
)
select e.host, source, path, parent, name, kind, size, allocated, mtime, mtime_ns, ctime, ctime_ns, inode, nlink,
       url, etag, volume, link_target, md5, sha256, sparse_digest, sample_digest, digest, valid_from, checked_at, s.in_zip,
       valid_to, ended, btime, content_flag,
       case when s.reached_by <> 'disk' then s.reached_by
            when sshfs.path is not null or (s.in_zip and volume is null) then 'remote'
            when regexp_matches(volume, '^(fuse[.:]|overlay:)') then 'fuse'
            when regexp_matches(volume, ':|^//') then 'share' else 'disk' end as medium,
       -- The volume of a FUSE or overlay mount is only its mount point, which other machines have too.
       case when medium = 'fuse' then s.machine || ' ' || volume
            else coalesce(volume, s.machine || ' ' || device, s.machine) end as disk,
       coalesce(sshfs.server, s.server) as server, coalesce(sshfs.path, path) as origin,
       medium = 'remote' and not s.in_zip as is_remote, s.hides_links as may_be_link,
       -- Samba and many FUSE file systems report the mtime as the ctime.
       coalesce(medium = 'disk' or ctime <> mtime or (medium = 'share' and volume not like '//%')
                or regexp_matches(volume, '^(overlay|fuse\.(fuse-overlayfs|mergerfs|bindfs|unionfs|shfs|glusterfs|ceph-fuse)):'),
                false) as has_true_ctime,
       -- The machine that holds the bytes. A FUSE mount with made-up times may show any machine's.
       case when medium <> 'fuse' or has_true_ctime then coalesce(
         case when medium = 'share' and not regexp_matches(volume, '^(//)?(localhost|127\.0\.0\.1|\[::1\])[:/]')
              then lower(regexp_extract(volume, '^(?://)?(\d+(?:\.\d+){3}|\[[^]]*\]|[^:/.@]+)', 1)) end,
         sshfs.server, s.server) end as site,
       -- File systems that invent inode numbers also have coarse clocks.
       coalesce(has_true_ctime and inode is not null and (ctime_ns > 0 or epoch_us(ctime) % 10000 > 0)
                and not coalesce(volume like '//%', false), false) as has_true_inode,
       -- Moving a file to another disk or bucket may keep its other times, but not these.
       least(valid_from, case when has_true_inode then ctime when medium = 'bucket' then mtime end) as appeared_by,
       case when s.doubt is not null then s.doubt
            $lost
            when unseen.parent is not null or hidden.path is not null or (last_seen is not null and valid_to is null)
              then 'the last scan did not see it'
            when kind not in ('file', 'symlink') then 'its kind is not known'
            when content_flag in ('corrupt', 'suspect') then 'it failed verify'
            when content_flag = 'outdated' then 'verify found it changed or gone'
            when content_flag in ('changing', 'unsettled') then 'it was still changing'
            when content_flag is not null then 'it was ' || content_flag
            -- These columns can be null after a merge of an export that left them out.
            when s.reached_by = 'disk' and not s.in_zip and (inode is null or ctime is null)
              then 'its inode or ctime is not recorded' end as doubt
from (select *, $sshfs as sshfs from $entries) e
join $sources s on s.id = e.source
left join unseen using (source, parent)
left join (select distinct * from hidden) hidden using (source, path)
where kind <> 'dir'
