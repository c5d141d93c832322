with files as (
  select *, coalesce($is_removed, false) as is_removed from $versions v where kind in ('file', 'dir')
), staying as (
  from files where not is_removed
), going as (
  from files where is_removed
)
-- The same file, at a path that no move explains. But a name that it still has is just a hard link.
select path from staying semi join going using (kind, inode, btime)
anti join (from staying where ended is null and kind = 'file' and nlink > 1) using (path, inode)
union
-- Without birth times: it vanished in the scan in which its inode appeared among these files.
select s.path from staying s
semi join going g on s.kind = g.kind and s.device = g.device and s.inode = g.inode and s.valid_to = g.valid_from
                 and coalesce(g.btime <= s.ctime, true)
where s.ended = 'removed'
union
-- One of these files took its place, as when an editor saves by renaming.
select path from (from staying where ended = 'changed' and kind = 'file')
semi join (select path, valid_from as valid_to from going) using (path, valid_to)
