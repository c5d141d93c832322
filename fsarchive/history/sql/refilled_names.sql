-- Without birth times, a folder that vanished in the scan in which its inode appeared elsewhere may have been moved
-- and refilled. That is too little for a move, but a label must err on the safe side.
select distinct host, path_of(parent, name) from (from $others where kind = 'dir' and ended = 'removed' and btime is null) o
semi join (from $own where kind = 'dir') l
  on o.inode = l.inode and o.device = l.device and o.valid_to = l.valid_from and coalesce(l.btime <= o.ctime, true)
