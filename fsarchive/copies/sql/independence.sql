-- docs/copies.md explains each reason.
-- On an overlay with metacopy, a file with its own name, times and inode may still take its bytes from a lower folder.
if($a.disk <> $b.disk and ($a.volume ^@ 'overlay:metacopy:' or $b.volume ^@ 'overlay:metacopy:')
   and $a.site is not distinct from $b.site and not ($a.in_zip or $b.in_zip)
   -- A zip file that was scanned by itself, or a mount that unpacks, may show this very member.
   or $a.is_member and ($b.in_zip or regexp_matches($b.volume, $unpacks))
   or $b.is_member and ($a.in_zip or regexp_matches($a.volume, $unpacks))
   -- A server that shows a link as a file gives it the time of its target, which may be the other file under any name.
   or ($a.may_be_link or $b.may_be_link) and not ($a.in_zip or $b.in_zip or 'bucket' in ($a.medium, $b.medium))
   and coalesce($a.site = $b.site or list_has_any([$a.site, $b.site], ['', 'localhost', '127.0.0.1', '[::1]']), true)
   and epoch_us($a.mtime) // 1000000 = epoch_us($b.mtime) // 1000000, null, coalesce(
  case when $a.file = $b.file then null
       when 'listing' in ($a.medium, $b.medium) then 'an imported listing'
       when $a.in_zip or $b.in_zip then 'a zip file'
       when 'bucket' in ($a.medium, $b.medium) then
         if(regexp_matches(concat_ws(' ', $a.volume, $b.volume),
                           '(^| )fuse(\.(rclone|s3fs|goofys|geesefs|gcsfuse|blobfuse2?|mountpoint-s3))?:'), null, 'a bucket')
       when $a.disk = $b.disk then
         case when $a.has_true_inode and $b.has_true_inode then 'another inode'
              when $a.medium in ('disk', 'fuse') and $together then 'another path' end
       when $a.medium = 'disk' and $b.medium = 'disk' and $a.volume <> $b.volume then 'another disk'
       when $a.inode = $b.inode and $a.mtime = $b.mtime then null
       when $a.medium = 'disk' and $b.medium = 'disk' then
         if(coalesce($a.volume, $b.volume) is not null or $a.has_true_inode or $b.has_true_inode or $together,
            'another disk', null)
       when $a.site <> $b.site then 'another server' end,
  case when $a.file = $b.file then null
       when $together and folded($a.name) <> folded($b.name) then 'another name'
       when 'bucket' not in ($a.medium, $b.medium) and $other_times then 'other times' end))
