-- A hard link, or one share seen from two hosts, is the same file and so no second copy.
select c.host, c.path, c.checked_at, count(*) over () as count,
       coalesce(c.inode = o.inode and (c.volume = o.volume or (c.host = o.host and c.device = o.device)), false) as same_file
from $alike c, (from $own where kind = 'file') o
where c.digest = $digest and (c.host, c.path) <> (o.host, o.path)
order by c.host, c.path
limit $limit
