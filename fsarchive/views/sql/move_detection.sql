-- The topmost moves from `gone` to `come`.
with recursive $ends, arrivals as materialized (
  select row_number() over () as new_id, * rename (valid_from as came_at) from come
  where kind = 'dir' or inode_key in (select inode_key from gone)
     or copy_key in (select copy_key from gone) or digest_key in (select digest_key from gone)
), departures as materialized (
  select row_number() over () as old_id, * rename (valid_to as left_at) from gone
  where kind = 'dir' or inode_key in (select inode_key from arrivals)
     or copy_key in (select copy_key from arrivals) or digest_key in (select digest_key from arrivals)

-- 1. By inode. The names of one file pair up in the order of their folders' inodes, so each stays in its folder.
), old_inodes as (
  from departures left join (select source, path as parent, left_at, inode as folder_inode from departures where kind = 'dir')
  using (source, parent, left_at)
), new_inodes as (
  from arrivals left join (select source, path as parent, came_at, inode as folder_inode from arrivals where kind = 'dir')
  using (source, parent, came_at)
), same_inode as materialized (
  select old_id, new_id, n.host, o.path as old_path, n.path, o.parent as old_parent, n.parent, left_at, came_at, n.kind,
         o.name = n.name as is_same_name, o.size_and_time = n.size_and_time and coalesce(o.digest_key = n.digest_key, true) as is_unchanged,
         -- A ctime in whole seconds hides a change in the second of the scan.
         is_same_name and o.ctime = n.ctime and o.ctime_ns is not distinct from n.ctime_ns
           and epoch(o.ctime) <> floor(epoch(o.checked_at)) as is_untouched,
         -- If only the new row has a birth time, the old one's ctime tells whether it was born by then.
         coalesce(o.btime = n.btime, if(o.is_stable, n.btime <= o.ctime, null)) as is_same_birth,
         -- A snapshot has the volume of its disk, and two disks may have one device number in turn.
         o.device = n.device and coalesce(o.ctime <= n.ctime, true)
           and (is_same_birth or o.volume = n.volume or o.source = n.source) as is_same_disk
  from ($by_inode) join departures o using (old_id) join arrivals n using (new_id)
  where is_same_birth is not false
), witnesses as (
  -- Without birth times, what a folder holds must speak for it. Renaming a folder leaves the ctimes in it as they
  -- were, while a copy on reused inodes can keep everything else. What lies deeper may have come with a subfolder.
  select host, old_parent as old_path, parent as path, left_at, came_at, bool_or(is_untouched) as is_proof
  from same_inode where is_same_birth is null and (is_unchanged or is_same_name) group by all
  union
  select host, parent_of(old_path), parent_of(path), left_at, came_at, false from witnesses where name_of(old_path) = name_of(path)
), by_inode as materialized (
  select old_id, new_id, if(is_same_birth, 'birth', 'inode') as evidence,
         coalesce(is_same_birth, if(kind = 'dir', is_proof, is_untouched or not (is_same_name and is_in_same_folder is true)), false)
           and is_same_disk is true as certain
  from same_inode
  left join (select host, old_path, path, left_at, came_at, coalesce(bool_or(is_proof), false) as is_proof from witnesses group by all)
    using (host, old_path, path, left_at, came_at)
  left join (select host, old_path as old_parent, path as parent, left_at, came_at, true as is_in_same_folder from same_inode where kind = 'dir')
    using (host, old_parent, parent, left_at, came_at)
  where is_same_birth or is_unchanged or (kind = 'dir' and is_proof is not null)

-- 2. Files that were copied and deleted: by name, size and time, and else by their hashes.
), old_copies as (
  from (from departures where ended = 'removed') anti join by_inode using (old_id)
), new_copies as (
  from arrivals anti join by_inode using (new_id)
), by_likeness as materialized (
  select old_id, new_id from ($by_likeness) join departures o using (old_id) join arrivals n using (new_id)
  where coalesce(o.digest_key = n.digest_key, true)
), old_others as (
  from old_copies anti join by_likeness using (old_id)
), new_others as (
  from new_copies anti join by_likeness using (new_id)
), by_row as materialized (
  from by_inode union all select *, 'contents', false from (from by_likeness union all from ($by_digest))

-- 3. Folders of which most files are now in another.
), shared as (
  select o.host, o.parent as old_path, n.parent as path, left_at, came_at, count(*) as files, files as own_files
  from by_row join departures o using (old_id) join arrivals n using (new_id)
  where o.kind <> 'dir' and o.name = n.name group by all
  union all
  select host, parent_of(old_path), parent_of(path), left_at, came_at, files, 0 from shared
  where name_of(old_path) = name_of(path) and path <> '/'
), held as (
  select host, parent as old_path, valid_to as left_at, count(*) as files, files as own_files
  from gone where kind <> 'dir' and ended = 'removed' group by all
  union all
  select host, parent_of(old_path), left_at, files, 0 from held where old_path <> '/'
), by_files as (
  select old_id, new_id, 'contents', false
  from (select * replace (sum(files) as files, sum(own_files) as own_files) from shared group by host, old_path, path, left_at, came_at) s
  join (select * replace (sum(files) as files, sum(own_files) as own_files) from held group by host, old_path, left_at) h
    using (host, old_path, left_at)
  join (select old_id, host, path as old_path, left_at from old_copies where kind = 'dir') using (host, old_path, left_at)
  join (select new_id, host, path, came_at from new_copies where kind = 'dir') using (host, path, came_at)
  where 2 * s.files > h.files or ($is_wary and 2 * s.own_files > h.own_files)

), every as materialized (
  select n.host, o.path as old_path, n.path, left_at, came_at, n.kind = 'dir' as is_folder, evidence, certain,
         o.source as old_source, n.source, o.inode, o.btime,
         o.parent as old_parent, n.parent, o.name = n.name as is_same_name
  from (from by_row union all from by_files) join departures o using (old_id) join arrivals n using (new_id)
)
-- A folder's move stands for those in it, unless they are more certain.
select * exclude (old_parent, parent, is_same_name) from every m
where not is_same_name or not exists (
  from every f where f.is_folder and (f.certain or not m.certain) and f.host = m.host
    and f.old_path = m.old_parent and f.path = m.parent and f.left_at = m.left_at and f.came_at = m.came_at)
